//! The layout of the state folder.

use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use hardpan_host::is_absent;

use crate::error::{Error, failed};
use crate::files::{children, hashed_name, make_folders};

/// The version of the layout.
const FORMAT: &str = "1";
/// In a workspace's folder, the symlink whose target is the workspace's path.
const WORKSPACE_RECORD: &str = "workspace";

/// The state folder, known to be the user's own and of a known format.
#[derive(Clone, Debug)]
pub struct State {
    path: PathBuf,
}

impl State {
    /// Opens the folder, making it if need be, and closes it to other users.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let metadata = stat_or_make(path)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::NotOwned(path.to_owned()));
        }
        if metadata.mode() & 0o077 != 0 {
            let private = Permissions::from_mode(0o700);
            fs::set_permissions(path, private).map_err(failed("restrict", path))?;
        }

        let format = read_or_record(&path.join("format"), Path::new(FORMAT))?;
        if format != Path::new(FORMAT) {
            let found = format.display().to_string();
            return Err(Error::Format { path: path.to_owned(), found });
        }

        let resolved = path.canonicalize().map_err(failed("resolve", path))?;
        Ok(Self { path: resolved })
    }

    /// Names a state folder without looking at it, for a process that has none.
    pub fn unopened(path: PathBuf) -> Self {
        Self { path }
    }

    /// The folder, with links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is kept for the workspace at this path. Nothing is made yet.
    pub fn workspace(&self, workspace: &Path) -> WorkspaceState {
        let folder = self.path.join("workspaces").join(hashed_name(workspace));
        WorkspaceState { folder, workspace: workspace.to_owned() }
    }

    /// The folder that has one folder for each unfenced leg whose writes have yet to be put back.
    pub fn unfenced_legs(&self) -> PathBuf {
        self.path.join("unfenced")
    }

    /// Every workspace that something is kept for.
    pub fn workspaces(&self) -> Result<Vec<WorkspaceState>, Error> {
        let mut workspaces = Vec::new();
        for folder in children(&self.path.join("workspaces"))? {
            let record = folder.join(WORKSPACE_RECORD);
            match fs::read_link(&record) {
                Ok(workspace) => workspaces.push(WorkspaceState { folder, workspace }),
                // It is being made or removed, or is a stray file.
                Err(error) if is_absent(&error) => {}
                Err(error) => return Err(failed("read", &record)(error)),
            }
        }
        Ok(workspaces)
    }
}

/// The folders kept for one workspace.
#[derive(Clone, Debug)]
pub struct WorkspaceState {
    folder: PathBuf,
    workspace: PathBuf,
}

impl WorkspaceState {
    /// Makes the folder. Call this before storing anything in it.
    pub fn make(&self) -> Result<(), Error> {
        let record = self.folder.join(WORKSPACE_RECORD);
        if !record.is_symlink() {
            make_folders(&self.folder)?;
            read_or_record(&record, &self.workspace)?;
        }
        Ok(())
    }

    /// The workspace that this is kept for.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The folder that has all that is kept for the workspace.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Records that this git directory belongs to the workspace, although it does not point back to it.
    pub fn record_git_directory(&self, git_folder: &Path) -> Result<(), Error> {
        self.make()?;
        read_or_record(&self.git_directory_record(git_folder), git_folder)?;
        Ok(())
    }

    /// Whether [`Self::record_git_directory`] has recorded this one.
    pub fn has_git_directory(&self, git_folder: &Path) -> bool {
        fs::read_link(self.git_directory_record(git_folder)).is_ok_and(|found| found == git_folder)
    }

    fn git_directory_record(&self, git_folder: &Path) -> PathBuf {
        self.folder.join(format!("git-{}", hashed_name(git_folder)))
    }

    /// The folder that has one folder for each stage.
    pub fn stages(&self) -> PathBuf {
        self.folder.join("stages")
    }

    /// The names of the stages, sorted.
    pub fn stage_names(&self) -> Result<Vec<String>, Error> {
        let stages = children(&self.stages())?;
        // hardpan gives no stage a name that is not ASCII.
        let names = stages.iter().filter_map(|stage| stage.file_name()?.to_str());
        Ok(names.map(str::to_owned).collect())
    }

    /// The folder that has a socket for each stage that a run is using, under the stage's name.
    pub fn control(&self) -> PathBuf {
        self.folder.join("control")
    }

    /// The folder of the cache layer.
    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// The folder that has one folder for each adoption and discard that can be undone.
    pub fn journals(&self) -> PathBuf {
        self.folder.join("journals")
    }

    /// The folder that has the checkpoints of all stages, and the log of those and of the decisions.
    pub fn history(&self) -> PathBuf {
        self.folder.join("history")
    }

    /// The folder that has one folder for each run that left files in its private home.
    pub fn homes(&self) -> PathBuf {
        self.folder.join("homes")
    }

    /// The folder that has one folder for each running store that is dropped when its run ends.
    pub fn throwaways(&self) -> PathBuf {
        self.folder.join("throwaways")
    }
}

fn stat_or_make(folder: &Path) -> Result<Metadata, Error> {
    let mut metadata = folder.metadata();
    if metadata.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        make_folders(folder)?;
        metadata = folder.metadata();
    }
    metadata.map_err(failed("open the state folder", folder))
}

/// Returns the text recorded at `path`, recording `text` first if there is none.
///
/// The text is a symlink's target, because a symlink appears whole or not at all, even after a crash.
pub(crate) fn read_or_record(path: &Path, text: &Path) -> Result<PathBuf, Error> {
    // Whatever else keeps it from being read fails again below, and is reported there.
    if let Ok(recorded) = fs::read_link(path) {
        return Ok(recorded);
    }

    match symlink(text, path) {
        Ok(()) => {}
        // Another process was first, and its text stands.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(failed("write", path)(error)),
    }
    fs::read_link(path).map_err(failed("write", path))
}
