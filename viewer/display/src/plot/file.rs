//! The file that a picture goes to.

use std::path::Path;

use rankscope_outputs::{Kind, Output, OutputError, Rule};

/// Where a picture may go: as SVG or PNG, by the extension of its name.
pub struct PictureFile {
    pub(super) output: Output,
    pub(super) is_svg: bool,
}

impl PictureFile {
    pub fn claim(path: &Path, rule: &mut Rule) -> Result<Self, OutputError> {
        let ends_in = |wanted| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(wanted));
        if !ends_in("svg") && !ends_in("png") {
            let cause = "cannot tell which kind of picture to write";
            return Err(OutputError::refused(path, cause, "end the name in .svg or .png"));
        }
        Ok(Self { output: rule.file(path, Kind::Picture)?, is_svg: ends_in("svg") })
    }

    /// For an option that may be left out.
    pub fn claim_if_named(
        path: Option<&Path>,
        rule: &mut Rule,
    ) -> Result<Option<Self>, OutputError> {
        path.map(|path| Self::claim(path, rule)).transpose()
    }
}
