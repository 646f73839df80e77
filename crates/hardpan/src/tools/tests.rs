use std::os::unix::fs::symlink;

use hardpan_envelope::{Envelope, Error, Flags};
use hardpan_host::Host;
use serde_json::{Value, json};

use super::*;

struct Scene {
    scratch: tempfile::TempDir,
    host: Host,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("project");
        std::fs::create_dir_all(folder.join("out")).unwrap();
        let host =
            Host::new(&folder, [("HOME".into(), scratch.path().join("home").into())]).unwrap();
        Self { scratch, host }
    }

    fn load(&self, text: &str) -> Result<Envelope, Error> {
        std::fs::write(self.host.folder.join("hardpan.toml"), text).unwrap();
        Envelope::load(&self.host, &self.host.folder, &Flags::default())
    }

    /// The arguments after the program, or the last part of the rule that denies them.
    fn call(&self, tool: &str, params: &Value, is_text: bool) -> String {
        let envelope = self.load(&format!("[tools.t]\n{tool}")).unwrap();
        let tool = Tool::find(&envelope, "t").unwrap();
        let params = params.as_object().unwrap();
        let checked = tool
            .check(Arguments { params, unseen: &[], is_text, base: &self.host.folder }, &self.host);
        match checked.and_then(|checked| tool.arguments(&checked, None)) {
            Ok(words) => format!("{:?}", &words.unwrap()[1..])
                .replace(self.host.folder.to_str().unwrap(), "@"),
            Err(denial) => denial.rule.rsplit('.').next().unwrap().to_owned(),
        }
    }
}

#[test]
fn each_bound_admits_its_edge_and_denies_what_is_past_it() {
    let scene = Scene::new();
    symlink("/etc", scene.host.folder.join("out/away")).unwrap();
    symlink("loop", scene.host.folder.join("loop")).unwrap();
    for (bounds, value, expected) in [
        ("type='integer', min=1, max=12", json!(12), r#"["12"]"#),
        ("type='integer', min=1, max=12", json!(3.0), r#"["3"]"#),
        ("type='integer', min=1, max=12", json!(13), "max"),
        ("type='integer', min=1, max=12", json!(0), "min"),
        ("type='integer', max=9007199254740992", json!(9007199254740993u64), "max"),
        ("type='integer'", json!(1.5), "type"),
        ("type='integer'", json!("3"), "type"),
        ("type='integer'", json!(null), "optional"),
        ("type='integer', optional=true", json!(null), "[]"),
        ("type='integer'", json!(-5), "type"),
        ("type='integer', min=-9", json!(-5), r#"["-5"]"#),
        ("type='number', max=0.5", json!(0.51), "max"),
        ("type='number', one_of=[1, 2.5]", json!(1.0), r#"["1.0"]"#),
        ("type='boolean'", json!(false), r#"["false"]"#),
        ("type='string'", json!("a b; $(c) {v}"), r#"["a b; $(c) {v}"]"#),
        ("type='string'", json!("--force"), "type"),
        ("type='string'", json!("a\0b"), "type"),
        ("type='string', one_of=['-v']", json!("-v"), r#"["-v"]"#),
        ("type='string', one_of=['north']", json!("North"), "one_of"),
        ("type='string', max_length=2", json!("éé"), r#"["éé"]"#),
        ("type='string', max_length=2", json!("abc"), "max_length"),
        ("type='string', pattern='a|ab'", json!("ab"), r#"["ab"]"#),
        ("type='string', pattern='[a-z]+'", json!("ab\n"), "pattern"),
        ("type='string', pattern='(?m)^[a-z]+$'", json!("1\nab"), "pattern"),
        ("type='path'", json!("-rf"), r#"["@/-rf"]"#),
        ("type='path'", json!("../beside"), "within"),
        ("type='path'", json!("~/.ssh"), "within"),
        ("type='path'", json!("loop/x"), "type"),
        ("type='path', within='out'", json!("out/new/../file"), r#"["@/out/file"]"#),
        ("type='path', within='out'", json!("outer"), "within"),
        ("type='path', within='out'", json!("out/away/passwd"), "within"),
        ("type='path', within='out'", json!("out/missing/../away/passwd"), "within"),
        ("type='path', within='out/away'", json!("/etc/passwd"), "within"),
        ("type='list', max_items=2", json!(["a", "b c"]), r#"["a", "b c"]"#),
        ("type='list', max_items=2", json!(["a", "b", "c"]), "max_items"),
        ("type='list'", json!(["a", "-b"]), "type"),
        ("type='list', items='integer', max=3", json!([1, 4]), "max"),
        ("type='any'", json!({ "a": [1] }), r#"["{\"a\":[1]}"]"#),
    ] {
        let tool = format!("command = ['p', '{{v}}']\nparams.v = {{ {bounds} }}");
        assert_eq!(scene.call(&tool, &json!({ "v": value }), false), expected, "{bounds}: {value}");
    }
}

#[test]
fn text_from_a_command_line_is_read_as_the_declared_type() {
    let scene = Scene::new();
    for (kind, value, expected) in [
        ("integer", json!("7"), r#"["7"]"#),
        ("integer", json!("7 hours"), "type"),
        ("number", json!("1e999"), "type"),
        ("boolean", json!("yes"), "type"),
        ("string", json!("007"), r#"["007"]"#),
        ("string", json!(["a", "b"]), "type"),
        ("list", json!("a"), r#"["a"]"#),
    ] {
        let tool = format!("command = ['p', '{{v}}']\nparams.v.type = '{kind}'");
        assert_eq!(scene.call(&tool, &json!({ "v": value }), true), expected, "{kind}: {value}");
    }
}

#[test]
fn a_value_makes_an_option_only_where_the_command_rules_that_out() {
    let scene = Scene::new();
    for (words, expected) in [
        ("'--name={b}'", r#"["--name=-x"]"#),
        ("'--', '{b}'", r#"["--", "-x"]"#),
        ("'{a}{b}'", "type"),
        ("'--{a}'", "type"),
        ("'{{b}} {} { b }'", r#"["{b} {} { b }"]"#),
    ] {
        let tool =
            format!("command = ['p', {words}]\nparams.a.type = 'string'\nparams.b.type = 'string'");
        assert_eq!(scene.call(&tool, &json!({ "a": "", "b": "-x" }), false), expected, "{words}");
    }
}

#[test]
fn a_declaration_that_could_not_be_kept_is_refused_with_its_line() {
    let scene = Scene::new();
    for (line, message) in [
        ("command = ['{v}']", "{v} would choose the program"),
        (
            "command = ['/bin/bash', '-eu', '-o', 'pipefail', '-c', 'echo {v}']",
            "{v} would be run as code",
        ),
        ("command = ['env', 'python3.12', '-c', 'print({v})']", "{v} would be run as code"),
        ("command = ['p', '{w}']", "{w} is not a parameter"),
        ("command = []", "the command is empty"),
        ("max_calls = '20'", "`20` is not a rate"),
        ("max_calls = '0/h'", "`0/h` is not a rate"),
        ("params.n = { type = 'string', min = 1 }", "`min` does not apply to a string"),
        ("params.n = { type = 'integer', min = 2, max = 1 }", "`min` is greater than `max`"),
        ("params.n = { type = 'integer', one_of = ['1'] }", "`one_of` is empty, or has"),
        ("params.n = { type = 'string', pattern = 'a)|(b' }", "the pattern is not valid"),
        ("params.n = { type = 'int' }", "unknown value `int`"),
        ("params.n = { min = 1 }", "`type` is missing"),
    ] {
        let error =
            scene.load(&format!("[tools.t]\nparams.v.type = 'string'\n{line}")).unwrap_err();
        assert!(error.message.starts_with(message), "{line}: {error}");
        assert_eq!(error.line.unwrap().number, 3, "{line}");
    }
    scene
        .load("[tools.t]\nparams.v.type = 'string'\ncommand = ['python3', 'tool.py', '-c', '{v}']")
        .unwrap();
}

#[test]
fn a_workspace_cannot_lift_the_users_bounds() {
    let scene = Scene::new();
    let config = scene.scratch.path().join("home/.config/hardpan");
    std::fs::create_dir_all(&config).unwrap();
    std::fs::write(
        config.join("hardpan.toml"),
        "[tools.t]\ncommand = ['p', '{v}']\nparams.v = { type = 'integer', max = 5 }",
    )
    .unwrap();
    let wider = "params.v = { type = 'integer', min = 2, max = 50 }";
    let verdicts = [1, 3, 6].map(|value| scene.call(wider, &json!({ "v": value }), false));
    assert_eq!(verdicts, ["min", r#"["3"]"#, "max"]);
    assert!(
        scene
            .load("[tools.t]\ncommand = ['other']")
            .unwrap_err()
            .message
            .contains("another command")
    );
}
