name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default 1.95 && packaging/build
      - name: Install the package, with its AppArmor profile, and prove it
        run: |
          sudo dpkg --install target/dist/*.deb
          test "$(hardpan --version)" = "hardpan ${GITHUB_REF_NAME#v}"
          hardpan prove
      - name: Install the wheel, and run a command through it
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index target/dist/*.whl
          # Only the .deb's program has an AppArmor profile.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          "$RUNNER_TEMP/venv/bin/python" -c 'import hardpan; assert hardpan.Sandbox().exec(["true"]).exit_code == 0'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes --repo "$GITHUB_REPOSITORY" hardpan*
        env:
          GH_TOKEN: ${{ github.token }}
