//! Having a run's clients trust its own CA, beside those that they trust outside.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use hardpan_envelope::Origin;
use hardpan_host::{Host, OTHER_CA_VARIABLES, USUAL_CA_VARIABLES, read_small};

use crate::place::Access;
use crate::view::View;

const ORIGIN: Origin =
    Origin::BuiltIn("the run's own CA, for the hosts that have a secret or a rule");
/// Where a run finds its bundle. The root is the run's own under any grant.
const OWN_BUNDLE: &str = "/.hardpan/ca-certificates.crt";

/// The system's bundle, on Debian and Arch, Fedora, openSUSE, and Alpine.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// The store that the system's Javas share, on Debian and on Fedora.
const SYSTEM_JAVA_STORES: [&str; 2] = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];
/// Where a Java has its own, since version 9 and before.
const STORES_IN_JAVA: [&str; 2] = ["lib/security/cacerts", "jre/lib/security/cacerts"];

impl View {
    /// The files and folders of the CAs that this run's clients would trust: the system's, and those that
    /// variables or tools' settings name.
    pub fn certificate_files(&self, host: &Host) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(system_bundles(host));
        for name in USUAL_CA_VARIABLES.into_iter().chain(OTHER_CA_VARIABLES) {
            let values = host.variable(name).into_iter().chain(self.variable(name));
            paths.extend(values.flat_map(std::env::split_paths).map(|path| host.folder.join(path)));
        }
        paths.extend(self.named_certificates.iter().cloned());
        // An empty entry has become the caller's folder, in which any project could have a certificate.
        paths.retain(|path| *path != host.folder);
        paths.sort();
        paths.dedup();
        paths
    }

    /// Makes `bundle` the CAs of every client. `java_store` gives a Java's store with those added.
    pub fn trust(&mut self, host: &Host, bundle: Vec<u8>, java_store: impl Fn(&[u8]) -> Vec<u8>) {
        // Some clients heed no variable.
        for file in system_bundles(host) {
            self.cover(file, || bundle.clone());
        }
        for file in self.java_stores(host) {
            // With a store that cannot be read, Java has only the bundle's CAs.
            self.cover(file.clone(), || java_store(&read_small(&file).unwrap_or_default()));
        }

        // These beat a tool's settings file, whose CAs are in the bundle too.
        let names_a_file =
            |name: &&str| self.variable(name).is_some_and(|value| Path::new(value).is_file());
        let others = Vec::from_iter(OTHER_CA_VARIABLES.into_iter().filter(names_a_file));
        for name in USUAL_CA_VARIABLES.into_iter().chain(others) {
            self.environment.insert(name.into(), OWN_BUNDLE.into());
        }
        self.put(OWN_BUNDLE.into(), Access::Settings(bundle), &ORIGIN);
    }

    /// Shows other content in place of a file of the host's, if the run sees that.
    fn cover(&mut self, file: PathBuf, content: impl FnOnce() -> Vec<u8>) {
        if self.access_at(&file).shows_host() {
            self.put(file, Access::Settings(content()), &ORIGIN);
        }
    }

    /// The stores of the system's Javas, of `$JAVA_HOME`, and of the one on `PATH`.
    fn java_stores(&self, host: &Host) -> Vec<PathBuf> {
        let on_path = host.find_program(OsStr::new("java"));
        let homes = on_path.iter().filter_map(|java| java.ancestors().nth(2));
        let homes = homes.chain(self.variable("JAVA_HOME").map(Path::new));
        let own = homes.flat_map(|home| STORES_IN_JAVA.map(|store| home.join(store)));
        let stores = own.chain(SYSTEM_JAVA_STORES.map(PathBuf::from));
        stores.filter(|store| store.is_file()).map(|store| host.resolve(&store)).collect()
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        Some(self.environment.get(OsStr::new(name))?)
    }
}

fn system_bundles(host: &Host) -> impl Iterator<Item = PathBuf> {
    let present = SYSTEM_BUNDLES.into_iter().map(Path::new).filter(|file| file.is_file());
    present.map(|file| host.resolve(file))
}
