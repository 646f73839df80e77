//! Works out why this host gives hardpan no user namespaces, and what the user can do about that.
//!
//! This is only advice, so a file that cannot be read counts as no evidence.

use std::path::Path;
use std::{env, fs};

const UNKNOWN_CAUSE: &str =
    "hardpan needs unprivileged user namespaces; docs/hosts.md lists what can block them.";
const ALTERNATIVE: &str = "Or use `--floor landlock`, which needs none, and keeps fewer promises.";
/// The files that Docker, Podman and Kubernetes put in a container.
const CONTAINER_MARKERS: [&str; 3] =
    ["/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io"];

/// Returns several lines of advice. `step` is the one that the kernel refused.
pub(crate) fn without_namespaces(step: &str) -> String {
    if env::var_os("HARDPAN").is_some_and(|value| value == "1") {
        return "hardpan cannot run inside another run".to_owned();
    }

    let candidates = [
        container_advice(step),
        apparmor_advice(),
        sysctl_advice("user.max_user_namespaces", 10_000),
        sysctl_advice("kernel.unprivileged_userns_clone", 1),
    ];
    let mut lines: Vec<String> = candidates.into_iter().flatten().collect();
    if lines.is_empty() {
        lines.push(UNKNOWN_CAUSE.to_owned());
    }
    lines.push(ALTERNATIVE.to_owned());
    lines.join("\n")
}

/// In a container, names the Docker options that lift what is in the way.
fn container_advice(step: &str) -> Option<String> {
    if !CONTAINER_MARKERS.iter().any(|marker| Path::new(marker).exists()) {
        return None;
    }

    let mut options = String::new();
    // Mode 2 is a seccomp filter.
    if file_contains("/proc/self/status", "Seccomp:\t2") {
        options += " --security-opt seccomp=unconfined";
    }
    if file_contains("/proc/self/attr/current", "(enforce)") {
        options += " --security-opt apparmor=unconfined";
    }
    // The kernel refuses a fresh /proc or /sys while a part of the existing one is covered by a mount.
    if step.contains("fresh") || file_contains("/proc/self/mounts", " /proc/sys ") {
        options += " --security-opt systempaths=unconfined";
    }

    if options.is_empty() {
        return None;
    }
    Some(format!(
        "This is a container. It needs no capability and no --privileged, only:\ndocker run{options} ..."
    ))
}

/// Under Ubuntu's restriction, gives an AppArmor profile that lifts it for this one binary.
fn apparmor_advice() -> Option<String> {
    if !sysctl_is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        return None;
    }
    let binary = env::current_exe().unwrap_or("/usr/bin/hardpan".into());
    let profile = apparmor_profile(&binary);
    Some(format!(
        "AppArmor withholds the rights of a user namespace, as on Ubuntu 24.04. To lift that for this binary alone:\n\
         sudo tee /etc/apparmor.d/hardpan <<'END'\n{profile}\nEND\nsudo apparmor_parser -r /etc/apparmor.d/hardpan"
    ))
}

fn apparmor_profile(binary: &Path) -> String {
    // AppArmor reads the path as a glob.
    let mut path = String::new();
    for character in binary.to_string_lossy().chars() {
        if "\\\"*?[]{}^".contains(character) {
            path.push('\\');
        }
        path.push(character);
    }
    format!("abi <abi/4.0>,\nprofile hardpan \"{path}\" flags=(unconfined) {{\n  userns,\n}}")
}

/// If the sysctl `name` is 0, gives the command that sets it to `wanted`.
fn sysctl_advice(name: &str, wanted: u32) -> Option<String> {
    if !sysctl_is(name, "0") {
        return None;
    }
    Some(format!(
        "User namespaces are switched off. To switch them on:\nsudo sysctl {name}={wanted}"
    ))
}

fn sysctl_is(name: &str, value: &str) -> bool {
    let file = Path::new("/proc/sys").join(name.replace('.', "/"));
    fs::read_to_string(file).is_ok_and(|content| content.trim() == value)
}

fn file_contains(path: &str, text: &str) -> bool {
    fs::read_to_string(path).is_ok_and(|content| content.contains(text))
}
