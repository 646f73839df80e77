//! Repositories are read as git reads them.
