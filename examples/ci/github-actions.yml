# Copy to .github/workflows/qa.yml. The project must have hushrun in its devDependencies.
# It is called by path because, if it is not installed, npx would fetch a package of that name from
# the public registry and run it with the job's secrets.
name: QA
on: [push, pull_request]

jobs:
  # The app, the coordinator and the browser all run inside this job.
  here:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - run: npm ci
      - run: node_modules/.bin/playwright install --with-deps --only-shell chromium
      - run: sudo apt-get install -y ffmpeg
      # Chromium's sandbox needs user namespaces, which Ubuntu 24.04 restricts.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Start the app
        run: |
          npm start &
          curl --silent --output /dev/null --retry 30 --retry-delay 1 --retry-connrefused http://localhost:3000
      - run: node_modules/.bin/hushrun run scenarios --base-url http://localhost:3000 --html report.html --markdown "$GITHUB_STEP_SUMMARY"
        env:
          LOGIN_PASSWORD: ${{ secrets.LOGIN_PASSWORD }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: hushrun-report, path: report.html }

  # Your own runners execute the runs. This job needs no browser, and never sees the app's secrets.
  staging:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      HUSHRUN_URL: ${{ vars.HUSHRUN_URL }}
      HUSHRUN_API_KEY: ${{ secrets.HUSHRUN_API_KEY }}
      # Omit this and the step that writes it if the coordinator's certificate is from a public CA.
      HUSHRUN_CA_FILE: hushrun-ca.pem
    steps:
      - uses: actions/checkout@v4
      - run: echo "$CA" > "$HUSHRUN_CA_FILE"
        env:
          CA: ${{ vars.HUSHRUN_CA }} # the text of ca.pem in the coordinator's data directory
      - uses: actions/setup-node@v4
        with: { node-version: 22, cache: npm }
      - run: npm ci
      - run: node_modules/.bin/hushrun push scenarios
      - run: node_modules/.bin/hushrun run scenarios --env staging --markdown "$GITHUB_STEP_SUMMARY"
