# .gitlab-ci.yml: checks a merge request and builds what it changes, and loads the warehouse on a schedule.
# Set WAREHOUSE_URL as a masked variable for each of the environments ci and production.
stages: [test, load]

variables:
  KMRUN_VERSION: latest

default:
  image: golang:1.26
  before_script:
    - go install "github.com/kmrun/kmrun/cmd/kmrun@$KMRUN_VERSION"
  artifacts:
    when: always
    reports:
      junit: reports/*.xml

test:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - kmrun validate --offline --junit reports/validate.xml
    - kmrun test --junit reports/test.xml

build:
  stage: load
  environment: ci
  resource_group: kmrun-ci
  variables:
    GIT_DEPTH: "0"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - kmrun run --context ci --changed-since "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --defer prod --timeout 30m --junit reports/run.xml

nightly:
  stage: load
  environment: production
  resource_group: kmrun-prod
  timeout: 130m
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - kmrun run --context prod --timeout 2h --junit reports/run.xml
    - kmrun check --context prod --junit reports/check.xml
