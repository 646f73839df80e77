# Replays a staged branch on the live one. `hardpan rebase` runs this inside a run, at the top of the
# workspace, with the fields of a `RebasePlan` as its arguments and its input.
#
# The run's files are the live ones with the staged ones on top, so git would find them dirty with the
# user's commits. All merging is therefore done in a scratch repository, which borrows the real one's
# objects. The stage is written to only at the end, when nothing can be in conflict any more.
#
# It prints one word, and then the files in conflict or the number of commits, each ended by a NUL.

set -eu
branch=$1 tip=$2 onto=$3 upstream=$4 side=$5 history=$6
shift 6 # The rest are the settled files.

# Only the answer goes to the standard output.
exec 3>&1 1>&2
answer() {
    printf '%s\0' "$@" >&3
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cat > "$scratch/live-entries"

export GIT_EDITOR=true GIT_SEQUENCE_EDITOR=true GIT_PAGER=cat GIT_TERMINAL_PROMPT=0
export GIT_LITERAL_PATHSPECS=1 GIT_OPTIONAL_LOCKS=0

# No hook runs, and nothing asks for a key that the run does not have.
git() {
    command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false \
        -c commit.gpgSign=false -c gc.auto=0 -c maintenance.auto=false -c submodule.recurse=false \
        -c rerere.enabled=false -c rebase.autoSquash=false -c rebase.updateRefs=false "$@"
}

in_scratch() {
    git -C "$scratch/repository" "$@"
}

# Runs git in the workspace, with a scratch index. New objects go to the scratch repository.
with_index() (
    export GIT_INDEX_FILE="$scratch/$1" GIT_OBJECT_DIRECTORY="$scratch/repository/.git/objects"
    shift
    git "$@"
)

# Ends with this word and the files in conflict. If there are none, git has failed for another reason.
stop_at_conflict() {
    in_scratch diff --name-only --diff-filter=U -z > "$scratch/conflicts"
    test -s "$scratch/conflicts"
    answer "$1"
    cat "$scratch/conflicts" >&3
    exit 0
}

make_scratch_repository() {
    git init -q --template= --object-format="$(git rev-parse --show-object-format)" "$scratch/repository"
    common=$(cd "$(git rev-parse --git-common-dir)" && pwd)
    own=$scratch/repository/.git
    mkdir -p "$own/objects/info" "$own/info"
    printf '%s\n' "$common/objects" > "$own/objects/info/alternates"
    if test -f "$common/shallow"; then cp "$common/shallow" "$own/shallow"; fi

    # A run's /tmp is memory, so only the files that say how to merge are checked out.
    in_scratch config core.sparseCheckout true
    in_scratch config core.sparseCheckoutCone false
    echo .gitattributes > "$own/info/sparse-checkout"

    # The committer is the one that the workspace configures, or else that of the last staged commit.
    GIT_COMMITTER_NAME=${GIT_COMMITTER_NAME:-$(git config user.name || git show -s --format=%cn "$tip")}
    GIT_COMMITTER_EMAIL=${GIT_COMMITTER_EMAIL:-$(git config user.email || git show -s --format=%ce "$tip")}
    export GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
    export GIT_AUTHOR_NAME="$GIT_COMMITTER_NAME" GIT_AUTHOR_EMAIL="$GIT_COMMITTER_EMAIL"
}

# Sets `new_tip` to the staged commits, replayed on the live ones.
replay() {
    in_scratch checkout -q --detach "$tip"
    if test "$history" = merges; then
        # This only finds the files that the person will have to resolve.
        in_scratch merge -q --no-ff --no-commit "$onto" || stop_at_conflict merges
        answer merges
        exit 0
    fi
    in_scratch rebase -q --merge --onto "$onto" "$upstream" || stop_at_conflict conflict
    new_tip=$(in_scratch rev-parse HEAD)
}

# Sets `new_tip` to what a person has made of a conflict, in the second working tree.
take_resolution() {
    new_tip=$(git -C "$side" rev-parse HEAD)
    state=$(git -C "$side" rev-parse --absolute-git-dir)
    changes=$(git -C "$side" status --porcelain --untracked-files=no)
    if test -e "$state/rebase-merge" || test -e "$state/rebase-apply" || test -e "$state/MERGE_HEAD" ||
        test -n "$changes" || test "$new_tip" = "$tip" || ! git merge-base --is-ancestor "$onto" "$new_tip"
    then
        answer unresolved
        git -C "$side" diff --name-only --diff-filter=U -z >&3
        exit 0
    fi
}

# Sets `carried` to the tree of `new_tip`, with the changes from the tree $1 to the tree $2.
carry_over() {
    before=$(in_scratch commit-tree -m before "$1")
    after=$(in_scratch commit-tree -m after -p "$before" "$2")
    in_scratch checkout -q --force --detach "$new_tip"
    in_scratch cherry-pick --no-commit "$after" || stop_at_conflict uncommitted
    carried=$(in_scratch write-tree)
}

if test "$(git symbolic-ref -q HEAD)" != "$branch" || test "$(git rev-parse HEAD)" != "$tip"; then
    answer moved
    exit 0
fi
if ! git cat-file -e "$onto^{commit}"; then
    answer unseen
    exit 0
fi

make_scratch_repository
if test -e "$side/.git"; then take_resolution; else replay; fi

# The index keeps what has been added to it.
cp "$(git rev-parse --git-path index)" "$scratch/index"
old_index=$(with_index index write-tree)
carry_over "$tip^{tree}" "$old_index"
new_index=$carried

# Each file was made from the staged commit's version, unless it has the live commits' changes already.
with_index files read-tree "$tip"
with_index files update-index -z --index-info < "$scratch/live-entries"
if test $# -gt 0; then with_index files reset -q "$new_tip" -- "$@"; fi
made_from=$(with_index files write-tree)

# Only the files that have to change are read, and they keep what has not been committed.
in_scratch diff-tree -r -z --name-only --no-renames --ignore-submodules "$made_from" "$new_tip" > "$scratch/names"
with_index files update-index --add --remove --replace -z --stdin < "$scratch/names"
old_files=$(with_index files write-tree)
carry_over "$made_from" "$old_files"
new_files=$carried

# Git refuses each of the writes below if the run has changed the same thing meanwhile. After a failure
# between two of them, the live commits' changes look uncommitted, and the next rebase completes it.
with_index files read-tree --dry-run -m -u "$old_files" "$new_files"
printf '%s\n' "$new_tip" "$old_index" "$new_index" "^$onto" "^$tip" |
    in_scratch pack-objects -q --revs --local --stdout > "$scratch/pack"
git unpack-objects -q < "$scratch/pack"
with_index files read-tree -m -u "$old_files" "$new_files"
git read-tree -m -i "$old_index" "$new_index"
git update-ref -m "hardpan rebase: onto $onto" "$branch" "$new_tip" "$tip"

if test -e "$side/.git"; then git worktree remove --force "$side"; fi
answer rebased "$(git rev-list --count "$onto..$new_tip")"
