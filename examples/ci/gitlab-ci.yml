# Copy into .gitlab-ci.yml. The project must have hushrun in its devDependencies.
# It is called by path because, if it is not installed, npx would fetch a package of that name from
# the public registry and run it with the job's secrets.
.hushrun:
  image: node:22-trixie
  timeout: 20m
  artifacts:
    when: always
    paths: [report.html]
    reports: { junit: junit.xml }

# The app, the coordinator and the browser all run inside this job.
# LOGIN_PASSWORD is a masked CI/CD variable.
qa:
  extends: .hushrun
  script:
    - apt-get update && apt-get install -y --no-install-recommends chromium-headless-shell ffmpeg
    - npm ci
    - npm start &
    - curl --silent --output /dev/null --retry 30 --retry-delay 1 --retry-connrefused http://localhost:3000
    - node_modules/.bin/hushrun run scenarios --base-url http://localhost:3000 --junit junit.xml --html report.html

# Your own runners execute the runs. This job needs no browser, and never sees the app's secrets.
# Set HUSHRUN_URL and HUSHRUN_API_KEY as CI/CD variables, scoped to the staging environment.
# Unless the coordinator's certificate is from a public CA, set HUSHRUN_CA_FILE too: a variable of
# type File, with the text of ca.pem in the coordinator's data directory.
qa-staging:
  extends: .hushrun
  environment: { name: staging, action: verify }
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - npm ci
    - node_modules/.bin/hushrun push scenarios
    - node_modules/.bin/hushrun run scenarios --env staging --junit junit.xml --html report.html
