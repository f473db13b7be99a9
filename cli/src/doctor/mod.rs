//! What will and will not work: `here`, and in a real `launch` of a small `probe`.

pub mod here;
pub mod launch;
pub mod probe;

use serde::Serialize;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    /// False if something will not work.
    pub ok: bool,
    pub text: String,
}

impl Check {
    fn new(name: &'static str, found: Result<String, String>) -> Self {
        Self { name, ok: found.is_ok(), text: found.unwrap_or_else(|problem| problem) }
    }
}
