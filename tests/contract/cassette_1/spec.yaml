server:
  command: ["${env:PYTHON}", "${env:SERVER}", legacy, logs_in_to_its_api]
  env: {API_KEY: "${env:API_KEY}", API_URL: "${env:API_URL}"}
upstream: {cassette: true}
tests:
  - name: gets a user
    call: get_user
    with: {id: "7"}
    expect: {data: {name: user 7}}
