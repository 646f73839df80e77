//! Telling from its name whether a key, variable or parameter holds a credential.

/// A name is a secret's if its letters have one of these anywhere.
const SECRET_PARTS: [&str; 17] = [
    "token",
    "password",
    "passwd",
    "passphrase",
    "secret",
    "credential",
    "apikey",
    "privatekey",
    "accesskey",
    "signingkey",
    "keyfile",
    "sslkey",
    "clientcert",
    "authident",
    "authorization",
    "extraheader",
    "cookie",
];
/// These count only at the end, since they are common within harmless words such as "author".
const SECRET_ENDINGS: [&str; 4] = ["auth", "key", "pass", "otp"];

/// Whether a key or variable of this name is likely to hold a credential.
pub fn is_secret_name(name: &[u8]) -> bool {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
    let name: Vec<u8> = letters.map(u8::to_ascii_lowercase).collect();
    let has = |part: &&str| name.windows(part.len()).any(|window| window == part.as_bytes());
    let ends_with = |ending: &&str| name.ends_with(ending.as_bytes());
    SECRET_PARTS.iter().any(has) || SECRET_ENDINGS.iter().any(ends_with)
}
