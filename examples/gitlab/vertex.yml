# Logs in to Vertex AI with the job's identity. Add this to the poll project's .gitlab-ci.yml, after its `include`.
fs-review-poll:
  id_tokens:
    ID_TOKEN: { aud: "https://iam.googleapis.com/$FS_REVIEW_GOOGLE_PROVIDER" }
  before_script:
    - !reference [.fs-review, before_script]
    - apt-get update && apt-get install --yes --no-install-recommends curl jq
    - |
      scope=https://www.googleapis.com/auth/cloud-platform
      reply=$(printf %s "$ID_TOKEN" | curl -fsS https://sts.googleapis.com/v1/token \
        -d grant_type=urn:ietf:params:oauth:grant-type:token-exchange -d "scope=$scope" \
        -d "audience=//iam.googleapis.com/$FS_REVIEW_GOOGLE_PROVIDER" \
        -d requested_token_type=urn:ietf:params:oauth:token-type:access_token \
        -d subject_token_type=urn:ietf:params:oauth:token-type:jwt --data-urlencode subject_token@-)
      reply=$(printf %s "$reply" | jq -r '"Authorization: Bearer " + .access_token' | curl -fsS -H @- --json "{\"scope\": [\"$scope\"]}" \
        "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/$FS_REVIEW_GOOGLE_SERVICE_ACCOUNT:generateAccessToken")
      export GOOGLE_OAUTH_ACCESS_TOKEN="$(printf %s "$reply" | jq -r .accessToken)"
