# A scripted model for notes.evals.yaml. The first part that fits a request answers it.
replies:
  - system: You are the judge
    steps:
      - say:
          assessment: The agent reported the error.
          criteria: [{name: rubric, score: 1, explanation: It names the failure., evidence: [could not read]}]
  - when: shopping
    steps:
      - {call: search_notes, with: {query: Shopping}}
      - say: "I found this: ${result}"
  - when: holiday
    steps:
      - {call: create_note, with: {title: Holiday}}
      - say: Saved.
  - when: note 1
    steps:
      - {call: get_note, with: {id: 1}}
      - say: "I could not read it: ${result}"
