//! Removing credentials from tools' settings files, so that a run can have the rest.
//!
//! Comments go too, since old tokens are often left in them.

use bstr::ByteSlice;
use hardpan_envelope::is_secret_name;
use hardpan_git::config::Setting;
use quick_xml::events::Event;

use super::url::without_logins;

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Users name their own Gradle properties, so only those of the tools are known to be harmless.
const HARMLESS_PROPERTY_PREFIXES: [&str; 4] = ["org.gradle.", "kotlin.", "android.", "systemProp."];

/// The syntax of a settings file.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Syntax {
    /// A key and a value on each line, with indented lines belonging to the one before.
    Lines,
    /// Gradle's properties.
    Properties,
    Toml,
    Xml,
}

impl Syntax {
    /// A file's content without its credentials, or `None` if the file cannot be understood, and so
    /// must not be shown.
    pub(crate) fn without_credentials(self, content: &[u8]) -> Option<Vec<u8>> {
        let content = content.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(content);
        // A NUL suggests UTF-16, in which no key's name would be recognised.
        if content.contains(&0) {
            return None;
        }
        let stripped = match self {
            Self::Lines => strip_lines(content, |_| true),
            Self::Properties => strip_lines(content, is_harmless_property),
            Self::Toml => strip_toml(content).ok()?,
            Self::Xml => strip_xml(content).ok()?,
        };
        Some(without_logins(&stripped))
    }
}

fn is_harmless_property(line: &[u8]) -> bool {
    HARMLESS_PROPERTY_PREFIXES.iter().any(|prefix| line.starts_with_str(prefix))
}

/// Keeps the lines that `may_keep` accepts and that name no secret. The lines that are indented below a
/// dropped one are its value, and go with it.
fn strip_lines(content: &[u8], may_keep: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut dropped_indent: Option<usize> = None;
    for line in content.lines_with_terminator() {
        let text = line.trim_ascii();
        let indent = line.len() - line.trim_ascii_start().len();
        let is_comment = text.starts_with(b"#") || text.starts_with(b";");
        let continues_dropped_line = dropped_indent.is_some_and(|dropped| indent > dropped);
        if is_comment || continues_dropped_line {
            continue;
        }

        if may_keep(text) && !names_a_secret(text) {
            kept.extend(line);
            dropped_indent = None;
        } else {
            dropped_indent = Some(indent);
        }
    }
    kept
}

/// Whether any key in a line has a secret's name. The first word is a key, and so is each word before
/// a `=`, as in a list of options such as `-Xmx1g -Dproxy.password=x`.
fn names_a_secret(line: &[u8]) -> bool {
    let first_key = words(line).next().and_then(|word| word.split_str("=").next());
    if first_key.is_some_and(is_secret_name) {
        return true;
    }
    let Some((before_last_value, _)) = line.rsplit_once_str("=") else { return false };
    let mut keys = before_last_value.split_str("=").filter_map(|piece| words(piece).next_back());
    keys.any(is_secret_name)
}

fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn strip_toml(content: &[u8]) -> Result<Vec<u8>, toml::de::Error> {
    let mut table: toml::Table = toml::from_slice(content)?;
    strip_toml_table(&mut table);
    Ok(table.to_string().into_bytes())
}

fn strip_toml_table(table: &mut toml::Table) {
    table.retain(|key, _| !is_secret_name(key.as_bytes()));
    for (_, value) in table.iter_mut() {
        strip_toml_value(value);
    }
}

fn strip_toml_value(value: &mut toml::Value) {
    if let toml::Value::Table(table) = value {
        strip_toml_table(table);
    } else if let toml::Value::Array(values) = value {
        for value in values {
            strip_toml_value(value);
        }
    }
}

/// Copies XML as it is written, without its comments and secret elements.
fn strip_xml(content: &[u8]) -> Result<Vec<u8>, quick_xml::Error> {
    // Maven keeps its logins in `<servers>` and `<proxies>`.
    let is_secret = |name: &[u8]| name == b"servers" || name == b"proxies" || is_secret_name(name);

    let mut reader = quick_xml::Reader::from_reader(content);
    let mut kept = Vec::new();
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event()? {
            Event::Eof => return Ok(kept),
            Event::Comment(_) => {}
            Event::Start(element) if is_secret(element.local_name().as_ref().as_ref()) => {
                reader.read_to_end(element.name())?;
            }
            _ => kept.extend(&content[start..reader.buffer_position() as usize]),
        }
    }
}

/// Git's settings without credentials, signing keys or the helpers that fetch them.
pub(crate) fn git_without_credentials(settings: &[Setting]) -> Vec<Setting> {
    let mut kept = Vec::new();
    for setting in settings {
        // The subsection can be a URL, as in `[url "https://TOKEN@example.org/"]`.
        let subsection = setting.subsection.as_deref().unwrap_or_default();
        let is_secret = setting.section == "credential"
            || is_secret_name(setting.key.as_bytes())
            || without_logins(subsection) != subsection;
        if !is_secret {
            let value = setting.value.as_deref().map(without_logins);
            kept.push(Setting { value, ..setting.clone() });
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(syntax: Syntax, content: &str) -> String {
        String::from_utf8(syntax.without_credentials(content.as_bytes()).unwrap()).unwrap()
    }

    #[test]
    fn line_based_settings_lose_only_their_credentials() {
        let npm = "\u{feff}registry=https://me:DUMMY@r.example/\r\n//r.example/:_authToken=DUMMY\r\n\
                   _auth = DUMMY==\r\n# old: DUMMY\r\nsave-exact=true\r\n";
        assert_eq!(
            cleaned(Syntax::Lines, npm),
            "registry=https://r.example/\r\nsave-exact=true\r\n"
        );
        let pip = "[global]\nextra-index-url =\n  https://DUMMY@a.example\npassword =\n  DUMMY\ntimeout = 9\n";
        let expected = "[global]\nextra-index-url =\n  https://a.example\ntimeout = 9\n";
        assert_eq!(cleaned(Syntax::Lines, pip), expected);
        let yarn = "npmScopes:\n  a:\n    npmAuthToken: DUMMY\n    npmRegistryServer: x\n";
        assert_eq!(cleaned(Syntax::Lines, yarn), "npmScopes:\n  a:\n    npmRegistryServer: x\n");
    }

    #[test]
    fn gradle_keeps_only_the_tools_own_properties() {
        let gradle = "org.gradle.caching=true\nmyRepoLogin=DUMMY\nsystemProp.http.proxyPassword=DUMMY\n\
                      org.gradle.jvmargs=-Xmx1g -Dtrust.password=DUMMY\n";
        assert_eq!(cleaned(Syntax::Properties, gradle), "org.gradle.caching=true\n");
    }

    #[test]
    fn structured_settings_lose_credentials_at_any_depth() {
        let cargo = "[registries.own]\nindex = 'https://DUMMY@r.example'\ntoken = '''\nDUMMY'''\n";
        assert_eq!(
            cleaned(Syntax::Toml, cargo),
            "[registries.own]\nindex = \"https://r.example\"\n"
        );
        let maven = "<settings><!-- DUMMY --><servers><server><id>DUMMY</id></server></servers>\
                     <offline>true</offline><p><gpg.passphrase>DUMMY</gpg.passphrase></p></settings>";
        assert_eq!(
            cleaned(Syntax::Xml, maven),
            "<settings><offline>true</offline><p></p></settings>"
        );
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_not_shown() {
        assert_eq!(Syntax::Toml.without_credentials(b"token = DUMMY"), None);
        assert_eq!(Syntax::Lines.without_credentials(b"t\0o\0k\0e\0n\0=\0"), None);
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
