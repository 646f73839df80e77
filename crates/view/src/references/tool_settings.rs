//! Following a tool's settings to the certificates, programs and caches that they name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::Origin;

use super::follow::Expected;
use super::trail::Trail;
use crate::builder::Builder;
use crate::credentials::lines::key_and_value;
use crate::place::Access;
use crate::reference::ReferenceKind;

impl Builder<'_> {
    /// Follows the paths in the `content` that a run gets for the settings at `file`.
    pub(crate) fn follow_tool_settings(&mut self, file: &Path, content: &[u8]) {
        for line in content.lines().filter(|line| line.contains(&b'/')) {
            let (key, value) = key_and_value(line.trim_ascii());
            let path = match value.strip_prefix(b"${HOME}/") {
                Some(in_home) => self.host.home.join(OsStr::from_bytes(in_home)),
                None => self.host.anchor(Path::new(""), Path::new(OsStr::from_bytes(value))),
            };
            if !path.is_absolute() {
                continue;
            }

            let trail = self.through_file(&Trail::new(ReferenceKind::Setting), file);
            match key {
                b"cafile" | b"cert" | b"cainfo" | b"ssl_verify" | b"httpsCaFilePath"
                | b"caFilePath" => self.follow_certificates(&path, &trail),
                b"constraint"
                | b"find-links"
                | b"systemProp.javax.net.ssl.trustStore"
                | b"org.gradle.java.home" => self.follow_file_or_folder(&path, &trail),
                b"linker" | b"rustc-wrapper" | b"yarnPath" | b"yarn-path" | b"script-shell" => {
                    self.follow_command_word(&path, &trail.to(ReferenceKind::Program));
                }
                b"store-dir" | b"storeDir" | b"cache-dir" | b"cacheDir" | b"cache"
                | b"globalFolder" | b"GOMODCACHE" | b"GOCACHE" => self.follow_cache(&path, &trail),
                _ => {}
            }
        }
    }

    /// Follows a file or folder of CAs. The relay trusts them too, unless a project could have named them.
    pub(super) fn follow_certificates(&mut self, path: &Path, trail: &Trail) {
        self.follow_file_or_folder(path, trail);
        let resolved = self.resolver.resolve(path).path;
        if trail.untrusted.is_none() && !self.view.access_at(&resolved).takes_writes() {
            self.view.named_certificates.push(resolved);
        }
    }

    /// Follows a cache that a setting has moved. It takes writes as the usual one would.
    fn follow_cache(&mut self, path: &Path, trail: &Trail) {
        let Some(target) = self.find_target(path, Expected::Folder, trail) else { return };
        let folder = &target.resolved.path;
        let is_new = !self.is_in_view(folder);
        if self.follow(&target, folder) && is_new {
            self.put(folder.clone(), Access::Cache, &Origin::BuiltIn(trail.kind.description()));
        }
    }
}
