//! Telling from its name whether a key, variable or parameter holds a credential.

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
const SECRET_ENDINGS: [&str; 4] = ["auth", "key", "pass", "otp"];

/// Whether a key or variable of this name is likely to hold a credential.
pub fn is_secret_name(name: &[u8]) -> bool {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
    let name: Vec<u8> = letters.map(u8::to_ascii_lowercase).collect();
    SECRET_PARTS.iter().any(|part| name.windows(part.len()).any(|window| window == part.as_bytes()))
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}
