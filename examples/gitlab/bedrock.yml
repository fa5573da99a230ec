# Logs in to Amazon Bedrock with the job's identity. Add this to the poll project's .gitlab-ci.yml, after its `include`.
fs-review-poll:
  id_tokens:
    ID_TOKEN: { aud: sts.amazonaws.com }
  variables:
    AWS_REGION: us-east-1
  before_script:
    - !reference [.fs-review, before_script]
    - apt-get update && apt-get install --yes --no-install-recommends curl jq
    - |
      reply=$(printf %s "$ID_TOKEN" | curl -fsS "https://sts.$AWS_REGION.amazonaws.com/" -H 'Accept: application/json' \
        -d Action=AssumeRoleWithWebIdentity -d Version=2011-06-15 -d "RoleSessionName=fs-review-$CI_JOB_ID" \
        --data-urlencode "RoleArn=$FS_REVIEW_AWS_ROLE" --data-urlencode WebIdentityToken@-)
      field() { printf %s "$reply" | jq -r ".AssumeRoleWithWebIdentityResponse.AssumeRoleWithWebIdentityResult.Credentials.$1"; }
      export AWS_ACCESS_KEY_ID="$(field AccessKeyId)"
      export AWS_SECRET_ACCESS_KEY="$(field SecretAccessKey)"
      export AWS_SESSION_TOKEN="$(field SessionToken)"
