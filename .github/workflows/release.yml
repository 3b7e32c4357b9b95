name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  # Apart from the job that may write to the repository, since building runs the dependencies' code.
  pack:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: npm ci
      # Without a version in its name, the latest release's tarball has an address that never changes.
      - run: npm pack && mv crewmesh-*.tgz crewmesh.tgz
      - name: Check that the tarball installs, and that its version is the tag's
        run: |
          npm install --global --prefix "$RUNNER_TEMP/installed" ./crewmesh.tgz
          test "v$("$RUNNER_TEMP/installed/bin/crewmesh" --version)" = "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: tarball
          path: crewmesh.tgz

  attach:
    needs: pack
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: tarball
      - name: Attach the tarball to the tag's release, which may have been made by hand
        run: |
          if gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" crewmesh.tgz --clobber
          else
            gh release create "$GITHUB_REF_NAME" crewmesh.tgz --verify-tag --generate-notes
          fi
