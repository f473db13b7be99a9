//! What `rankscope check --json` said.

use serde_json::{Value, json};

use crate::{Finished, Sandbox};

pub struct Checked(pub Value);

impl Sandbox {
    #[track_caller]
    pub fn check(&self, arguments: &str) -> Checked {
        let run = self.attempt(&format!("rankscope check --json {arguments}"));
        assert!(run.status < 2, "{run:?}");
        let checked = Checked(run.json());
        assert_eq!(run.status == 1, !checked.problems().is_empty());
        checked
    }

    /// Records into `./trace` with a hang timeout of one second.
    pub fn watch(&self, command: &str) -> Finished {
        self.start(&format!("rankscope record --force -o trace --hang-timeout 1 -- {command}"))
            .wait()
    }
}

impl Checked {
    pub fn problems(&self) -> &[Value] {
        self.0["problems"].as_array().unwrap()
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.problems().iter().map(|problem| problem["kind"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_kinds(&self, kinds: &[&str]) -> &Self {
        assert_eq!(self.kinds(), kinds, "{:#}", self.0);
        self
    }

    /// The problem has each key of `expected` with that value, and each phrase in its words.
    #[track_caller]
    pub fn assert_problem(&self, number: usize, expected: Value, phrases: &[&str]) -> &Self {
        let problem = &self.problems()[number];
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&problem[key], value, "{key} of {problem:#}");
        }
        let words = json!([problem["text"], problem["details"]]).to_string();
        phrases
            .iter()
            .for_each(|phrase| assert!(words.contains(phrase), "no `{phrase}` in {problem:#}"));
        self
    }
}
