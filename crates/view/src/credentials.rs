//! Removing credentials from tools' settings.
//!
//! A credential is recognised by its key's name, or as the login in a URL. Comments go too, since old
//! tokens are often left in them.

use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::is_secret_name;
use hardpan_git::config::Setting;
use hardpan_host::{SMALL_FILE, read_if_present};
use quick_xml::events::Event;

/// Users name their own Gradle properties, so only the tools' are known to be harmless.
const HARMLESS_PROPERTIES: [&str; 4] = ["org.gradle.", "kotlin.", "android.", "systemProp."];

/// The syntax of a settings file.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    /// A key and a value on each line, with indented lines belonging to the one before.
    Lines,
    Properties,
    Toml,
    Xml,
}

impl Form {
    /// `None` if the file cannot be understood, and so cannot be shown.
    pub(crate) fn without_credentials(self, content: &[u8]) -> Option<Vec<u8>> {
        let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
        let is_harmless =
            |line: &[u8]| HARMLESS_PROPERTIES.iter().any(|start| line.starts_with_str(start));
        let kept = match self {
            // UTF-16 hides every name.
            _ if content.contains(&0) => return None,
            Self::Lines => lines(content, |_| true),
            Self::Properties => lines(content, is_harmless),
            Self::Toml => {
                let mut table: toml::Table = toml::from_slice(content).ok()?;
                clean_table(&mut table);
                table.to_string().into_bytes()
            }
            Self::Xml => xml(content)?,
        };
        Some(without_logins(&kept))
    }
}

/// Whether a file in a project seems to hold a credential, going by its name and then its content.
pub fn holds_credentials(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // A file with such a name that cannot be read is taken to hold one.
    let content_has = |test: &dyn Fn(&[u8]) -> bool| match read_if_present(path, SMALL_FILE) {
        Ok(content) => content.is_some_and(|content| test(&content)),
        Err(_) => path.is_file(),
    };
    let has_values = || {
        content_has(&|content| {
            content.lines().any(|line| {
                let setting =
                    line.split_once_str("=").filter(|_| !line.trim_ascii().starts_with(b"#"));
                setting.is_some_and(|(name, value)| {
                    is_secret_name(name)
                        && !value.trim_ascii().is_empty()
                        && !value.trim_ascii().starts_with(b"$")
                        || without_logins(value) != value
                })
            })
        })
    };
    match &*name {
        _ if ["example", "sample", "template"].iter().any(|word| name.contains(word)) => false,
        ".netrc" | ".git-credentials" | ".pgpass" => true,
        ".env" | ".npmrc" | ".pypirc" => has_values(),
        "config" if path.with_file_name("HEAD").exists() => has_values(),
        _ if name.starts_with(".env.") => has_values(),
        _ if name.starts_with("id_") || name.ends_with(".key") || name.ends_with(".pem") => {
            content_has(&|content| content.contains_str("PRIVATE KEY-----"))
        }
        _ => false,
    }
}

/// `text` with `user:password@` taken out of each URL. SSH's bare user names stay.
pub(crate) fn without_logins(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split_str("://");
    let mut cleaned = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let authority = &piece[..piece.find_byteset(b"/ \t\r\n\"<").unwrap_or(piece.len())];
        let is_ssh = cleaned.ends_with(b"ssh");
        let login =
            authority.rfind_byte(b'@').filter(|&at| !is_ssh || authority[..at].contains(&b':'));
        cleaned.extend(b"://");
        cleaned.extend(&piece[login.map_or(0, |at| at + 1)..]);
    }
    cleaned
}

fn lines(content: &[u8], may_keep: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut dropping_below: Option<usize> = None;
    for line in content.lines_with_terminator() {
        let text = line.trim_ascii();
        let indent = line.len() - line.trim_ascii_start().len();
        if dropping_below.is_some_and(|above| indent > above)
            || text.starts_with(b"#")
            || text.starts_with(b";")
        {
            continue;
        }
        // Each word before a `=` is a name, also in a list of options such as `-Dproxy.password=x`.
        let mut assigned = text.split_str("=").collect::<Vec<_>>();
        assigned.pop();
        let words =
            |text| <[u8]>::split(text, u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut names = assigned
            .into_iter()
            .filter_map(|text| words(text).next_back())
            .chain(words(text).next().and_then(|first| first.split_str("=").next()));
        dropping_below = (names.any(is_secret_name) || !may_keep(text)).then_some(indent);
        if dropping_below.is_none() {
            kept.extend(line);
        }
    }
    kept
}

fn clean_table(table: &mut toml::Table) {
    fn clean(value: &mut toml::Value) {
        match value {
            toml::Value::Table(table) => clean_table(table),
            toml::Value::Array(values) => values.iter_mut().for_each(clean),
            _ => {}
        }
    }
    table.retain(|key, _| !is_secret_name(key.as_bytes()));
    table.iter_mut().for_each(|(_, value)| clean(value));
}

fn xml(content: &[u8]) -> Option<Vec<u8>> {
    let (mut reader, mut kept) = (quick_xml::Reader::from_reader(content), Vec::new());
    let is_secret = |name: &[u8]| name == b"servers" || name == b"proxies" || is_secret_name(name);
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Eof => return Some(kept),
            Event::Comment(_) => {}
            Event::Start(element) if is_secret(element.local_name().as_ref().as_ref()) => {
                reader.read_to_end(element.name()).ok()?;
            }
            _ => kept.extend(&content[start..reader.buffer_position() as usize]),
        }
    }
}

/// Git's settings without credentials, signing keys or the helpers that fetch them.
pub(crate) fn git_without_credentials(settings: &[Setting]) -> Vec<Setting> {
    let is_harmless = |setting: &&Setting| {
        let subsection = setting.subsection.as_deref().unwrap_or_default();
        setting.section != "credential"
            && !is_secret_name(setting.key.as_bytes())
            && without_logins(subsection) == subsection
    };
    let cleaned = |setting: &Setting| Setting {
        value: setting.value.as_deref().map(without_logins),
        ..setting.clone()
    };
    settings.iter().filter(is_harmless).map(cleaned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(form: Form, content: &str) -> String {
        String::from_utf8(form.without_credentials(content.as_bytes()).unwrap()).unwrap()
    }

    #[test]
    fn line_based_settings_lose_only_their_credentials() {
        let npm = "\u{feff}registry=https://me:DUMMY@r.example/\r\n//r.example/:_authToken=DUMMY\r\n\
                   _auth = DUMMY==\r\n# old: DUMMY\r\nsave-exact=true\r\n";
        assert_eq!(cleaned(Form::Lines, npm), "registry=https://r.example/\r\nsave-exact=true\r\n");
        let pip = "[global]\nextra-index-url =\n  https://DUMMY@a.example\npassword =\n  DUMMY\ntimeout = 9\n";
        let expected = "[global]\nextra-index-url =\n  https://a.example\ntimeout = 9\n";
        assert_eq!(cleaned(Form::Lines, pip), expected);
        let yarn = "npmScopes:\n  a:\n    npmAuthToken: DUMMY\n    npmRegistryServer: x\n";
        assert_eq!(cleaned(Form::Lines, yarn), "npmScopes:\n  a:\n    npmRegistryServer: x\n");
    }

    #[test]
    fn gradle_keeps_only_the_tools_own_properties() {
        let gradle = "org.gradle.caching=true\nmyRepoLogin=DUMMY\nsystemProp.http.proxyPassword=DUMMY\n\
                      org.gradle.jvmargs=-Xmx1g -Dtrust.password=DUMMY\n";
        assert_eq!(cleaned(Form::Properties, gradle), "org.gradle.caching=true\n");
    }

    #[test]
    fn structured_settings_lose_credentials_at_any_depth() {
        let cargo = "[registries.own]\nindex = 'https://DUMMY@r.example'\ntoken = '''\nDUMMY'''\n";
        assert_eq!(cleaned(Form::Toml, cargo), "[registries.own]\nindex = \"https://r.example\"\n");
        let maven = "<settings><!-- DUMMY --><servers><server><id>DUMMY</id></server></servers>\
                     <offline>true</offline><p><gpg.passphrase>DUMMY</gpg.passphrase></p></settings>";
        assert_eq!(
            cleaned(Form::Xml, maven),
            "<settings><offline>true</offline><p></p></settings>"
        );
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_not_shown() {
        assert_eq!(Form::Toml.without_credentials(b"token = DUMMY"), None);
        assert_eq!(Form::Lines.without_credentials(b"t\0o\0k\0e\0n\0=\0"), None);
    }

    #[test]
    fn git_keeps_identity_and_ssh_user_names() {
        let file = b"[user]\nname = A\n[credential]\nhelper = store\n[http \"https://h\"]\nextraHeader = DUMMY\n\
                     [url \"https://DUMMY@h/\"]\ninsteadOf = https://h/\n[url \"ssh://git@h/\"]\ninsteadOf = h:\n";
        let kept = git_without_credentials(&hardpan_git::config::parse(file).unwrap());
        let expected = "[user]\n\tname = \"A\"\n[url \"ssh://git@h/\"]\n\tinsteadof = \"h:\"\n";
        assert_eq!(hardpan_git::config::render(&kept), expected.as_bytes());
    }
}
