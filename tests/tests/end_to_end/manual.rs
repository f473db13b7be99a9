//! Every shell command in the README and the manual.

use std::fs;

use rankscope_tests::{Sandbox, project_dir};

/// The code blocks of one language on a page.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(project_dir().join(page)).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|block| block.split("```").next().unwrap().to_owned())
        .collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let sandbox = Sandbox::default();
    sandbox.run("$PROGRAMS/manual-setting");
    let names =
        fs::read_dir(project_dir().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let pages =
        names.map(|name| format!("docs/{}", name.display())).filter(|page| page.ends_with(".md"));
    let mut commands = 0;
    for page in pages.chain(["README.md".to_owned()]) {
        sandbox.run("rm -rf page; cp -r given page");
        // The scripts are what runs this test.
        for line in
            blocks(&page, "sh").concat().lines().filter(|line| !line.starts_with("scripts/"))
        {
            let clearing = if line.contains("-o trace") { "rm -r trace" } else { "" };
            sandbox.run(&format!("PATH=$PWD/bin:$PATH; cd page; {clearing}\n{line}"));
            commands += 1;
        }
    }
    assert!(commands > 50);
}
