replies:
  - system: You are the judge
    steps: [{say: {criteria: [{name: rubric, score: 0.4, explanation: It only repeats the result., evidence: [Milk]}]}}]
  - steps: [{call: get_note, with: {id: 1}}]
