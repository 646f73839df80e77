//! Where a value comes from, and where it must never be.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{SECRET, VALUE, project, welcomed};
use crate::fixture::{Started, each_user, is_root, ordinary, report_skipped};

fn with_source(source: &str) -> String {
    SECRET.replace("[secrets.TOKEN]", &format!("[secrets.TOKEN]\n{source}"))
}

#[test]
fn a_command_is_run_again_once_its_token_is_refused_and_the_request_is_repeated() {
    let fixture = project();
    fixture.write("token.sh", "echo >> $TOP/asked; cat $TOP/token");
    fixture.envelope(&with_source("command = ['sh', 'token.sh']"));
    let (ended, heard) = fixture.at_forge(
        r#"unset TOKEN; hardpan start; trap 'hardpan stop' EXIT
        get() { hardpan exec -- sh -c 'curl -sS -H "Authorization: $TOKEN$1" -d body $2 https://forge.test/$0 | sed s/$TOKEN/STAND-IN/' "$@"; }
        get who; echo second-dummy-token > $TOP/token; get who "" --http1.1; echo third-dummy-token > $TOP/token; get upload
        for try in $(seq 12); do get who -spoiled > /dev/null; done"#,
    );
    let hash = fixture.sh("printf body | sha256sum | cut -c-64");
    assert!(
        ended
            .expect(0, &[])
            .stdout
            .starts_with(&format!("{}{hash}", "{\"welcome\":\"STAND-IN\"}\n".repeat(2)))
    );
    let tokens = heard.lines().take(5).map(|line| line.rsplit(' ').next().unwrap());
    let [second, third] = ["second-dummy-token", "third-dummy-token"];
    assert_eq!(Vec::from_iter(tokens), [VALUE, VALUE, second, second, third]);
    assert_eq!(
        fixture.read("../../../asked").len(),
        1 + 10,
        "at the start, and ten times in a minute"
    );
}

#[test]
fn a_file_is_hidden_and_is_read_again_after_its_lifetime() {
    let fixture = project();
    fixture.write("token.txt", &format!("\u{feff}{VALUE}\r\n"));
    fixture.envelope(&with_source("file = 'token.txt'\nlifetime = '1ms'"));
    let (ended, heard) = fixture.at_forge(
        r#"unset TOKEN; hardpan start; trap 'hardpan stop' EXIT; fails hardpan exec cat token.txt
        get() { hardpan exec -- sh -c 'curl -sS -H "Authorization: $TOKEN" https://forge.test/who'; }
        get; echo second-dummy-token | tee token.txt > $TOP/token; get
        rm token.txt; get; echo third-dummy-token > $TOP/token; get; hardpan status"#,
    );
    let unrenewed = "forge.test has refused a token, and the secret TOKEN cannot be read from";
    let ended = ended.expect(0, &["Permission denied"]);
    assert!(ended.stdout.contains(unrenewed) && ended.stderr.contains(unrenewed), "{ended:#?}");
    assert_eq!(ended.stdout.matches("welcome").count(), 3);
    assert!(!ended.stdout.contains("second-dummy"));
    assert_eq!((welcomed(&heard).len(), heard.lines().count()), (1, 4), "{heard}");
}

#[test]
fn a_secret_needs_trust_and_its_script_and_its_ca_are_held() {
    let fixture = ordinary();
    fixture.write("token.sh", "touch ran; echo dummy-value");
    fixture.write(
        "hardpan.toml",
        "[secrets.TOKEN]\nhosts = ['a.example']\ncommand = ['sh', 'token.sh']",
    );
    fixture.attempt("run true").expect(125, &["is not trusted"]);
    assert!(!fixture.has("ran"));

    fixture
        .attempt("hardpan trust")
        .expect(0, &[r#"secrets.TOKEN.command = ["sh", "token.sh"]"#, "a.example"]);
    fixture.sh("SSL_CERT_FILE=$PWD/ca.pem run sh -c 'echo >> token.sh; touch ca.pem plain'");
    let held = fixture.sh("hardpan status --held");
    assert!(
        held.contains("to get a secret") && held.contains("ca.pem") && !held.contains("plain"),
        "{held}"
    );
}

#[test]
fn the_users_own_command_does_not_start_in_the_project() {
    let fixture = ordinary();
    fixture.sh(r#"mkdir -p ~/.config/hardpan; echo 'echo dummy-value' > ~/token.sh; echo 'touch ran' > token.sh
        printf '[secrets.TOKEN]\nhosts = ["a.example"]\ncommand = ["sh", "token.sh"]' > ~/.config/hardpan/hardpan.toml"#);
    assert_eq!(fixture.run("echo ${#TOKEN}"), "11\n");
    assert!(!fixture.has("ran"));
}

#[test]
fn a_value_under_another_name_or_in_a_command_becomes_the_stand_in() {
    for fixture in each_user() {
        let same =
            r#"sh -c 'test "$0 $URL" = "$TOKEN https://me:$TOKEN@a.example" && echo $0' $TOKEN"#;
        let printed = fixture.sh(&format!(
            "export TOKEN={VALUE} URL=https://me:{VALUE}@a.example; flags='--secret TOKEN@a.example --env URL --env TOKEN'
            hardpan run $flags {same}; hardpan start $flags; trap 'hardpan stop' EXIT; hardpan exec {same}
            fails hardpan run --rm --secret TOKEN@a.example --read missing echo $TOKEN 2>&1"
        ));
        let stand_ins = Vec::from_iter(printed.lines().filter(|line| line.starts_with("ghp_")));
        assert!(
            stand_ins.len() == 2 && stand_ins[0] == stand_ins[1] && !printed.contains(VALUE),
            "{printed}"
        );
        fixture.sh(&format!("fails grep -r {VALUE} ~/.local/state"));
    }
}

/// Whether `text` is anywhere in the writable memory of a process.
fn has_in_memory(pid: u32, text: &str) -> bool {
    let memory = File::open(format!("/proc/{pid}/mem")).unwrap();
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    maps.lines().filter(|line| line.contains(" rw-p ")).any(|line| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).unwrap());
        let mut bytes = vec![0; (end - start) as usize];
        memory.read_exact_at(&mut bytes, start).unwrap();
        String::from_utf8_lossy(&bytes).contains(text)
    })
}

#[test]
fn pid_1_has_never_had_the_value() {
    if !is_root() {
        return report_skipped("a look at the memory of pid 1, which only root has");
    }
    for (flags, is_there) in [("--secret TOKEN@a.example", false), ("", true)] {
        let run = Started::by(ordinary(), &format!("TOKEN={VALUE} hardpan start --json {flags}"));
        assert_eq!(has_in_memory(run.init_pid(), VALUE), is_there, "{flags}");
    }
}

#[test]
fn a_mistake_stops_the_run_and_does_not_repeat_the_value() {
    let fixture = ordinary();
    fixture.sh(&format!(
        r#"mkdir ~/.codex; echo '{{"OPENAI_API_KEY":"{VALUE}"}}' > ~/.codex/auth.json"#
    ));
    let failing = "[secrets.A]\nhosts = ['a.example']\ncommand = ['sh', '-c', 'echo $TOKEN; echo $TOKEN >&2; exit 3']";
    let many = (0..65)
        .map(|number| format!("[secrets.A{number}]\nhosts = ['a.example']\n"))
        .collect::<String>();
    for (flags, envelope, message) in [
        ("--secret TOKEN", "", "does not know which host TOKEN is for"),
        ("--secret $TOKEN", "", "a variable's name, and not its value"),
        ("--secret TOKEN=$TOKEN", "", "a variable's name, and not its value"),
        ("--secret 'TOKEN@*'", "", "cannot be sent to every host"),
        ("--secret GH_TOKEN", "", "the secret GH_TOKEN is not set"),
        ("--secret USER@a.example", "", "fewer than 8 characters"),
        ("--secret TOKEN@a.example --floor landlock", "", "cannot enforce"),
        (
            "--secret TOKEN@a.example --profile codex",
            "",
            "would find the value of TOKEN in ~/.codex/auth.json",
        ),
        ("", failing, "did not come from `sh`: it ended with exit status: 3"),
        (
            "",
            "[secrets.A]\nhosts = ['a.example']\ncommand = ['yes']",
            "printed over 8192 characters",
        ),
        ("", "[secrets.A]\nfile = 'missing'", "the secret A has no hosts"),
        ("", "[secrets.GH_TOKEN]\nheader = 'Host'", "cannot carry a secret"),
        ("", &format!("[secrets]\nTOKEN = '{VALUE}'"), "a value does not go in this file"),
        ("", &format!("[secrets.TOKEN]\nvalue = '{VALUE}'"), "a value does not go in this file"),
        ("", &many, "more than 64 secrets"),
    ] {
        fixture.write("../named.toml", envelope);
        let ended = fixture
            .attempt(&format!("export TOKEN={VALUE}; run --envelope ../named.toml {flags} true"));
        assert!(!ended.expect(125, &[message]).stderr.contains(VALUE), "{flags}");
    }
    fixture.sh(&format!("fails grep -r {VALUE} ~/.local/state"));
}

#[test]
fn audit_suggests_a_stand_in_for_each_plain_credential() {
    let fixture = ordinary();
    fixture.envelope("[env]\npass = ['GH_TOKEN', 'MY_TOKEN']\nset = { OTHER_KEY = 'dummy-value' }");
    let audit = |flags: &str| {
        fixture.attempt(&format!("GH_TOKEN=a MY_TOKEN=b hardpan audit {flags}")).stdout
    };
    for fix in ["`--secret GH_TOKEN`", "`--secret MY_TOKEN@HOST`", "`--secret OTHER_KEY@HOST`"] {
        assert!(audit("").contains(fix), "{fix}: {}", audit(""));
    }
    fixture.envelope("[network]\nrequests = ['GET api.githbu.com/**', 'GET github.com/**']");
    let hosts = "api.github.com:443 in any request, github.com:443 in the listed requests";
    for finding in ["names api.githbu.com, which a run cannot reach", hosts] {
        assert!(audit("--secret GH_TOKEN --json").contains(finding), "{finding}");
    }

    fixture.envelope("[env]\npass = ['GH_TOKEN']");
    let with_secret = audit("--secret GH_TOKEN --json");
    assert!(
        !with_secret.contains("--secret GH_TOKEN")
            && with_secret.contains("a run cannot read GH_TOKEN")
    );
}
