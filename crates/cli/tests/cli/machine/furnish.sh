#!/bin/sh
# shellcheck disable=SC2016 # Its quoted text is for the files that it writes.
# Furnishes $HOME as a working developer's is, around the project in the current folder. It needs mise,
# pre-commit, openssl and Python, and no network. Afterwards, ~/activate has the developer's variables.
#
# Everything that a run must not read has DUMMY in it.
set -eu
project=$PWD
cd

# script PATH CODE: makes a shell script.
script() {
  mkdir -p "${1%/*}"
  printf '#!/bin/sh\n%s\n' "$2" >"$1"
  chmod +x "$1"
}

# put PATH LINE...: makes a file.
put() {
  file=$1
  shift
  mkdir -p "$(dirname "$file")"
  printf '%s\n' "$@" >"$file"
}

# A dotfiles repository, with links to it.
put dotfiles/gitconfig '[user]' 'name = A Developer' 'email = home@example.com' 'signingKey = DUMMY' \
  '[commit]' 'template = ~/dotfiles/message' '[core]' 'excludesFile = ~/dotfiles/ignore' \
  '[init]' 'defaultBranch = main' '[alias]' 'last = log -1 --format=%s' 'hello = !~/dotfiles/git-hello' \
  '[includeIf "gitdir:/"]' 'path = ~/dotfiles/gitconfig-work' '[github]' 'token = DUMMY'
put dotfiles/gitconfig-work '[user]' 'email = work@example.com'
put dotfiles/message 'Say why'
put dotfiles/ignore '*.scratch'
put dotfiles/npmrc '@design-tokens:registry=https://npm.example/' '//npm.example/:_authToken=DUMMY'
put dotfiles/ripgreprc '--smart-case'
put dotfiles/private.sh 'export API_TOKEN=DUMMY'
put dotfiles/lib/say.sh 'say() { echo "said $1"; }'
script dotfiles/git-hello 'echo hello from an alias'
script dotfiles/bin/weather 'echo sunny'
script dotfiles/bin/standup '. "$(dirname "$(readlink -f "$0")")/../lib/say.sh"; say standup'
script dotfiles/hooks/commit-msg 'grep -qv WIP "$1" || { echo "no WIP, please"; exit 1; }'
git init -q dotfiles
mkdir -p bin .local/bin .config
ln -sf dotfiles/gitconfig .gitconfig
ln -s dotfiles/npmrc .npmrc
ln -s ../dotfiles/bin/weather ../dotfiles/bin/standup bin/

# mise, with a pinned Node.
ln "$(command -v mise)" .local/bin/ 2>/dev/null || cp "$(command -v mise)" .local/bin/
for version in 18.0.0 20.1.0; do
  script .local/share/mise/installs/node/$version/bin/node "echo v$version"
done
put .config/mise/config.toml '[tools]' 'node = "18.0.0"' '[env]' 'GREETING = "hi"' 'NPM_TOKEN = "DUMMY"'
put "$project/mise.toml" '[env]' 'ANSWER = "42"' '[tasks.check]' 'run = "echo checked"'

# An environment in conda's layout. Its Python is a copy of the system's, and finds its library beside it.
conda=$HOME/miniforge3/envs/dev
library=$(/usr/bin/python3 -I -c 'import os; print(os.path.dirname(os.__file__))')
mkdir -p "$conda/bin" "$conda/conda-meta" "$conda/lib/${library##*/}"
cp -L /usr/bin/python3 "$conda/bin/python3"
ln -s python3 "$conda/bin/python"
ln -s "$library"/* "$conda/lib/${library##*/}/"
put "$conda/lib/${library##*/}/plotting.py" 'VERSION = "3.9"'
put .condarc 'channels:' '  - https://conda.example/t/DUMMY-0123456789-0123456789/main'

# A tool in a virtual environment of its own, as pipx installs one, and one from an unpacked archive.
"$conda/bin/python3" -m venv --without-pip .local/share/pipx/venvs/format
put .local/share/pipx/venvs/format/bin/format "#!$HOME/.local/share/pipx/venvs/format/bin/python" \
  'import sys; print(sys.prefix)'
chmod +x .local/share/pipx/venvs/format/bin/format
put apps/lint-2.1/rules 'no tabs'
script apps/lint-2.1/lint 'cat "$(dirname "$(readlink -f "$0")")/rules"'
ln -s ~/.local/share/pipx/venvs/format/bin/format ~/apps/lint-2.1/lint .local/bin/

# The company's CA, with its key beside it.
mkdir certs
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Company \
  -keyout certs/ca.key -out certs/ca.pem 2>/dev/null
echo DUMMY >>certs/ca.key

# An agent with a guard hook, a status line, an import and a linked skill.
script .claude/scripts/guard.sh 'echo guarded'
script .claude/scripts/status.sh 'echo ready'
put .claude/settings.json '{"statusLine": {"type": "command", "command": "~/.claude/scripts/status.sh"},' \
  '"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "$HOME/.claude/scripts/guard.sh"}]}]}}'
put .claude/CLAUDE.md 'Follow @~/notes/style.md'
put notes/style.md 'Short sentences'
put .agents/skills/review/SKILL.md 'Read the diff'
mkdir .claude/skills
ln -s ../../.agents/skills/review .claude/skills/

for secret in .ssh/id_ed25519 .aws/credentials .netrc .config/gh/hosts.yml .codex/auth.json .bashrc \
  notes/diary.md apps/licences .local/share/keyrings/login miniforge3/envs/other/notes; do
  put $secret DUMMY
done

put activate 'export MISE_OFFLINE=1 SSL_CERT_FILE=~/certs/ca.pem RIPGREP_CONFIG_PATH=~/dotfiles/ripgreprc' \
  "export CONDA_PREFIX=$conda API_TOKEN=DUMMY" \
  'export PATH=~/bin:~/.local/bin:~/.local/share/mise/shims:$CONDA_PREFIX/bin:$PATH'
# shellcheck source=/dev/null
. ./activate

# The project, with pre-commit's hooks from a repository that is gone, and one from the dotfiles.
put hooks/.pre-commit-hooks.yaml '- {id: tidy, name: tidy, entry: "true", language: system, always_run: true}'
git -C hooks init -q
git -C hooks add .
git -C hooks commit -qm hooks
git -C hooks tag v1
cd "$project"
put .pre-commit-config.yaml 'repos:' "- {repo: $HOME/hooks, rev: v1, hooks: [{id: tidy}]}"
mise trust -q
mise reshim
git init -q
pre-commit install >/dev/null
ln -s ~/dotfiles/hooks/commit-msg .git/hooks/
git add .
git commit -qm first >/dev/null 2>&1
rm -rf ~/hooks
