//! Steering what the C library loads by itself.

/// Keeps name lookups to the C library's built-in sources. Call this before looking a name up.
///
/// A program that is linked statically can crash on the host's name-service modules, which belong
/// to another C library.
pub fn prepare_lookups() {
    #[cfg(target_env = "gnu")]
    {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(use_built_in_sources_if_static);
    }
}

#[cfg(target_env = "gnu")]
fn use_built_in_sources_if_static() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> libc::c_int;
    }

    // SAFETY: this takes a number, and only reads the auxiliary vector.
    let loader_address = unsafe { libc::getauxval(libc::AT_BASE) };
    // A program that is linked statically has no loader.
    if loader_address == 0 {
        // SAFETY: both strings end in NUL, and live as long as the program.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}

/// Has the C library read the time zone now, which it otherwise does at its first use.
pub(crate) fn load_time_zone() {
    unsafe extern "C" {
        safe fn tzset();
    }
    tzset();
}
