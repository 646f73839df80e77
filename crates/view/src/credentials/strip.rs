//! Removing credentials from tools' settings files, so that a run can have the rest.
//!
//! Comments go too, since old tokens are often left in them. So do proxies that a run cannot reach.

use bstr::ByteSlice;
use hardpan_envelope::is_secret_name;
use quick_xml::events::{BytesStart, Event};

use super::filter::{Filter, is_proxy_key};
use super::lines;
use super::url::without_logins;

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Users name their own Gradle properties, so only those of the tools are known to be harmless.
const HARMLESS_PROPERTY_PREFIXES: [&str; 4] = ["org.gradle.", "kotlin.", "android.", "systemProp."];

/// The tables of TOML settings whose keys are names that the user has chosen, for tables or commands.
const NAMING_TABLES: [&str; 11] = [
    "alias",
    "aliases",
    "package",
    "patch",
    "plugins",
    "profile",
    "registries",
    "scopes",
    "source",
    "tasks",
    "tools",
];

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
    pub(crate) fn without_credentials(self, content: &[u8], filter: &Filter) -> Option<Vec<u8>> {
        let content = content.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(content);
        // A NUL suggests UTF-16, in which no key's name would be recognised.
        if content.contains(&0) {
            return None;
        }
        let stripped = match self {
            Self::Lines => lines::strip(content, filter, |_| true),
            Self::Properties => lines::strip(content, filter, is_harmless_property),
            Self::Toml => strip_toml(content, filter).ok()?,
            Self::Xml => strip_xml(content, filter).ok()?,
        };
        Some(without_logins(&stripped))
    }
}

fn is_harmless_property(line: &[u8]) -> bool {
    HARMLESS_PROPERTY_PREFIXES.iter().any(|prefix| line.starts_with_str(prefix))
}

fn strip_toml(content: &[u8], filter: &Filter) -> Result<Vec<u8>, toml::de::Error> {
    let mut table: toml::Table = toml::from_slice(content)?;
    // jj signs each commit as this says, with a key that a run lacks.
    table.remove("signing");
    strip_toml_table(&mut table, "", filter);
    Ok(table.to_string().into_bytes())
}

fn strip_toml_table(table: &mut toml::Table, name: &str, filter: &Filter) {
    if !NAMING_TABLES.contains(&name) {
        table.retain(|key, value| keeps_toml_value(key, value, filter));
    }
    for (key, value) in table.iter_mut() {
        // In `[patch.REGISTRY]`, each key is a package's name.
        strip_toml_value(if name == "patch" { "package" } else { key }, value, filter);
    }
}

fn keeps_toml_value(key: &str, value: &toml::Value, filter: &Filter) -> bool {
    match value {
        toml::Value::String(text) => filter.keeps(key.as_bytes(), text.as_bytes()),
        toml::Value::Boolean(_) => true,
        toml::Value::Array(values) => values.iter().all(|item| keeps_toml_value(key, item, filter)),
        _ => !is_secret_name(key.as_bytes()) && !is_proxy_key(key.as_bytes()),
    }
}

fn strip_toml_value(key: &str, value: &mut toml::Value, filter: &Filter) {
    if let toml::Value::Table(table) = value {
        strip_toml_table(table, key, filter);
    } else if let toml::Value::Array(values) = value {
        for value in values {
            strip_toml_value(key, value, filter);
        }
    }
}

/// Copies XML as it is written, without its comments, proxies and secret elements.
fn strip_xml(content: &[u8], filter: &Filter) -> Result<Vec<u8>, quick_xml::Error> {
    let mut reader = quick_xml::Reader::from_reader(content);
    let mut kept = Vec::new();
    loop {
        let start = reader.buffer_position() as usize;
        let is_kept = match reader.read_event()? {
            Event::Eof => return Ok(kept),
            Event::Comment(_) => false,
            Event::Empty(element) => !names_a_proxy(&element),
            Event::Start(element) if may_hold_a_login(&element) => {
                let inner = reader.read_to_end(element.name())?;
                let inner = &content[inner.start as usize..inner.end as usize];
                has_only_placeholders(inner, filter)?
            }
            _ => true,
        };
        if is_kept {
            kept.extend(&content[start..reader.buffer_position() as usize]);
        }
    }
}

fn may_hold_a_login(element: &BytesStart) -> bool {
    let name = element.local_name();
    let name: &[u8] = name.as_ref().as_ref();
    // Maven has a `<server>` for each login.
    name == b"server" || name == b"proxies" || is_secret_name(name) || names_a_proxy(element)
}

/// Whether this is one of NuGet's settings such as `<add key="http_proxy.password" value="…" />`.
fn names_a_proxy(element: &BytesStart) -> bool {
    let attributes: &[u8] = element.attributes_raw().as_ref();
    attributes.contains_str("http_proxy") || attributes.contains_str("https_proxy")
}

/// Whether all that an element says is variables, beside the names of a server and its user.
fn has_only_placeholders(inner: &[u8], filter: &Filter) -> Result<bool, quick_xml::Error> {
    let mut reader = quick_xml::Reader::from_reader(inner);
    let mut is_in_a_name = false;
    let mut has_placeholder = false;
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event()?;
        let text = inner[start..reader.buffer_position() as usize].trim_ascii();
        match event {
            Event::Eof => return Ok(has_placeholder),
            Event::Start(_) if text.contains(&b'=') => return Ok(false),
            Event::Start(_) => is_in_a_name = matches!(text, b"<id>" | b"<username>"),
            Event::End(_) => is_in_a_name = false,
            Event::Text(_) if text.is_empty() || is_in_a_name => {}
            Event::Text(_) if filter.is_usable_placeholder(text) => has_placeholder = true,
            _ => return Ok(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use hardpan_envelope::Network;

    use super::super::git::usable_in_a_run;
    use super::*;

    /// Calls `check` with a filter for a run that has no network. Its caller has `PASSED` and `WITHHELD`.
    fn with_filter<T>(check: impl FnOnce(&Filter) -> T) -> T {
        let variables = |names: &[&str]| {
            BTreeMap::from_iter(names.iter().map(|name| (name.into(), "DUMMY".into())))
        };
        let outside = variables(&["PASSED", "WITHHELD"]);
        check(&Filter {
            network: Network::default(),
            outside: &outside,
            inside: variables(&["PASSED"]),
        })
    }

    fn stripped(syntax: Syntax, content: &[u8]) -> Option<Vec<u8>> {
        with_filter(|filter| syntax.without_credentials(content, filter))
    }

    fn cleaned(syntax: Syntax, content: &str) -> String {
        String::from_utf8(stripped(syntax, content.as_bytes()).unwrap()).unwrap()
    }

    #[test]
    fn harmless_keys_and_references_to_variables_stay() {
        for (syntax, content) in [
            (Syntax::Lines, "@design-tokens:registry=https://r.example/tokens/?page=1\n"),
            (
                Syntax::Lines,
                "//secret-santa.example/:always-auth=true\n//r.example/:_authToken=${PASSED}\n",
            ),
            (
                Syntax::Lines,
                "_password = \"${UNSET?}\"\nregistry=https://${PASSED}:${UNSET}@r.example/\n",
            ),
            (Syntax::Lines, "\"@design-tokens:registry\" \"https://r.example\"\n"),
            (Syntax::Lines, "npmScopes:\n  design-tokens:\n    npmAuthToken: '${PASSED}'\n"),
            (Syntax::Lines, "[tokens]\nGOPROXY=https://r.example\nnoproxy=a.example\n"),
            (Syntax::Toml, "[registries.design-tokens]\ncredential-provider = \"cargo:token\"\n"),
            (Syntax::Toml, "[alias]\nmonkey = \"run\"\n"),
            (Syntax::Xml, "<server><id>a</id><password>${env.PASSED}</password></server>"),
        ] {
            assert_eq!(cleaned(syntax, content), content);
        }
    }

    #[test]
    fn what_only_looks_like_a_reference_goes() {
        for (syntax, content) in [
            (Syntax::Lines, "_authToken=${WITHHELD}\n"),
            (
                Syntax::Lines,
                "_authToken=${PASSED:-DUMMY}\n_password=$dummy\n_auth=${PASSED}DUMMY\n",
            ),
            (Syntax::Lines, "registry=https://r.example/?token=DUMMY\npassword:DUMMY\n"),
            (Syntax::Lines, "npmAuthToken:\n  DUMMY\ntoken = true\n  DUMMY\n"),
            (
                Syntax::Toml,
                "credential-provider = 'cargo:token-from-stdout echo DUMMY'\npin-key = 1234\n",
            ),
            (
                Syntax::Xml,
                "<server><password>${env.PASSED}</password><value>DUMMY</value></server>",
            ),
        ] {
            assert_eq!(cleaned(syntax, content), "", "{content}");
        }
    }

    #[test]
    fn proxies_that_a_run_cannot_reach_go() {
        for (syntax, content) in [
            (
                Syntax::Lines,
                "proxy=http://p.example:3128\nhttps-proxy = p.example\nhttpsProxy: 'x:1'\n",
            ),
            (Syntax::Lines, "proxy_servers:\n  https: http://p.example:1\n"),
            (
                Syntax::Properties,
                "systemProp.https.proxyHost=p.example\nsystemProp.https.proxyPort=1\n",
            ),
            (Syntax::Toml, "proxy = 'p.example:1'\n"),
            (Syntax::Xml, "<add key='http_proxy' value='p.example' /><proxies><proxy/></proxies>"),
        ] {
            assert_eq!(cleaned(syntax, content), "", "{content}");
        }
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
            "<settings><servers></servers><offline>true</offline><p></p></settings>"
        );
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_not_shown() {
        assert_eq!(stripped(Syntax::Toml, b"token = DUMMY"), None);
        assert_eq!(stripped(Syntax::Lines, b"t\0o\0k\0e\0n\0=\0"), None);
    }

    #[test]
    fn git_keeps_identity_and_ssh_user_names() {
        let file = b"[user]\nname = A\n[credential]\nhelper = store\n[http \"https://h\"]\nextraHeader = DUMMY\n\
                     [url \"https://DUMMY@h/\"]\ninsteadOf = https://h/\n[url \"ssh://git@h/\"]\ninsteadOf = h:\n";
        let settings = hardpan_git::config::parse(file).unwrap();
        let kept = with_filter(|filter| usable_in_a_run(&settings, filter));
        let expected = "[user]\n\tname = \"A\"\n[url \"ssh://git@h/\"]\n\tinsteadof = \"h:\"\n";
        assert_eq!(hardpan_git::config::render(&kept), expected.as_bytes());
    }
}
