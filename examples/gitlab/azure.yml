# Logs in to Azure OpenAI with the job's identity. Add this to the poll project's .gitlab-ci.yml, after its `include`.
fs-review-poll:
  id_tokens:
    ID_TOKEN: { aud: "api://AzureADTokenExchange" }
  before_script:
    - !reference [.fs-review, before_script]
    - apt-get update && apt-get install --yes --no-install-recommends curl jq
    - |
      reply=$(printf %s "$ID_TOKEN" | curl -fsS "https://login.microsoftonline.com/$FS_REVIEW_AZURE_TENANT_ID/oauth2/v2.0/token" \
        -d grant_type=client_credentials -d "client_id=$FS_REVIEW_AZURE_CLIENT_ID" \
        -d scope=https://cognitiveservices.azure.com/.default \
        -d client_assertion_type=urn:ietf:params:oauth:client-assertion-type:jwt-bearer --data-urlencode client_assertion@-)
      export AZURE_OPENAI_AD_TOKEN="$(printf %s "$reply" | jq -r .access_token)"
