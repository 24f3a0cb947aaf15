latency: 0
replies:
  - when: tea|coffee
    times: 2
    steps:
      - {call: search, with: {query: tea}}
      - say: ${result}
  - steps: [{status: 429, retry_after: 1}]
