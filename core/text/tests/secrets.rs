use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rankscope_text::secrets::{MASK, mask_command_line, mask_file_name};

/// `§` stands for the secret, and `|` parts the arguments.
const WITH_SECRET: [&str; 36] = [
    "--password=§",
    "--password|§",
    "-token|§",
    "--db-pass|§",
    "--apiKey=§",
    "--key|§",
    "GITHUB_TOKEN_RO=§",
    "--api-key-prod=§",
    "--token-value|§",
    "--auth-header=§",
    "--use-token=§",
    "API_KEY=§",
    "OPENAI_KEY=§",
    "PGPASSWORD=§",
    "SECRET_KEY_BASE=§",
    "-Ddb.password=§",
    "db.secret:§",
    "--set|db.password=§",
    "-var|password|§",
    "-H|Authorization: Bearer §",
    "Authorization:|Basic|§",
    "-H|X-Api-Key: §",
    "-u|ada:§",
    r#"--config|{"user":"ada","password":§,"n":4}"#,
    "sh|-c|TOKEN=§ ./app --keys 9; echo done",
    "bash|-lc|./app --password §; echo done",
    "sh|-c|curl -H 'Authorization: Bearer §' host -n 4",
    "sh|-c|run '--secret=§' -n 4",
    "postgres://ada:§@db:5432/runs",
    "--url=https://:§@host/a@b",
    "https://host/in?n=4&access_token=§&m=5",
    "https://host/in?sig=§#top",
    "s3://bucket/in?X-Amz-Signature=§",
    "--in|ftp://ada:§@host",
    "--credentials|§",
    "user=ada;pwd=§",
];
const ORDINARY: [&str; 30] = [
    "--keys|1000",
    "--max-key|4294967295",
    "--sort-key|temperature",
    "--key=5",
    "SORT_KEY=name",
    "--token-ring-size|1024",
    "--token-file|words.txt",
    "-p|4",
    "-u|0:10",
    "--passes|3",
    "--pass|2",
    "--low-pass=0.25",
    "--bypass|cache",
    "--tokens|512",
    "--max-token|512",
    "--tokenizer|gpt2",
    "--author|ada",
    "--auth|none",
    "--password-file|/home/ada/.pw",
    "--no-password|in.dat",
    "--password|--verbose",
    "PWD=/scratch/run",
    "token|ring",
    "/bin/token|4",
    "hf_energy_water_dimer_01.inp",
    "ssh://git@host:22/repo",
    "http://[::1]:8080/a@b?n=4",
    "http://host:8080/a@b",
    "ufs:/scratch/größe.h5",
    "--mca|btl|self,tcp",
];

fn line(arguments: &str) -> String {
    format!("./app|{arguments}").replace('|', "\0")
}

fn spaced(arguments: &str) -> String {
    line(arguments).replace('\0', " ")
}

#[test]
fn a_secret_goes_whole_whatever_it_holds() {
    for (given, masked) in [
        ("--password|a b'c|-n|4", "--password|***|-n|4"),
        ("--password=a b\"c|-n|4", "--password=***|-n|4"),
        ("--password|-a1b|in", "--password|***|in"),
        ("--password||in", "--password|***|in"),
        ("sh|-c|x --password 'a b'\\''c' in", "sh|-c|x --password *** in"),
        ("sh|-c|x --token=\"a \\\" b\" in", "sh|-c|x --token=*** in"),
        (r#"{"token": "a b", "n": 4}"#, r#"{"token": ***, "n": 4}"#),
        ("https://ada:a/b#c@host/in", "https://ada:***@host/in"),
        ("https://ada:a@b@host/in", "https://ada:***@host/in"),
        ("https://0123456789abcdef0123@host", "https://***@host"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n|in", "***|in"),
    ] {
        assert_eq!(mask_command_line(&line(given)), spaced(masked));
    }
    for prefix in ["ghp_", "glpat-", "hf_", "sk-", "AKIA", "eyJ"] {
        let given = line(&format!("-x|{prefix}{}|in", "A1B2".repeat(5)));
        assert_eq!(mask_command_line(&given), "./app -x *** in");
    }
}

#[test]
fn only_a_file_name_that_is_a_url_is_masked() {
    assert_eq!(mask_file_name("runs/token=5/out.h5"), "runs/token=5/out.h5");
    assert_eq!(mask_file_name("s3://ada:pw@bucket/out.h5"), "s3://ada:***@bucket/out.h5");
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_secret_goes_and_all_else_stays(
        before in select(&ORDINARY[..]),
        form in select(&WITH_SECRET[..]),
        after in select(&ORDINARY[..]),
        secret in "[A-Z][0-9][a-zA-Z0-9]{4}[a-zA-Z0-9_!%+é-]{0,20}",
    ) {
        let with = |secret: &str| format!("{before}|{}|{after}", form.replace('§', secret));
        let given = with(&if form.contains('{') { format!("\"{secret}\"") } else { secret });
        let masked = spaced(&with(MASK));
        prop_assert_eq!(&mask_command_line(&line(&given)), &masked);
        // As an older trace has it, and as a new one is read.
        prop_assert_eq!(&mask_command_line(&spaced(&given)), &masked);
        prop_assert_eq!(&mask_command_line(&masked), &masked);
    }

    #[test]
    fn any_text_is_taken(text in "(--token|password|Bearer|-u|-c|://|[=:@/?&'\"\\\\ \0*,;é]|a1){0,24}") {
        prop_assert!(!mask_command_line(&text).contains('\0'));
    }
}
