version: 1
server: python server.py
matrix: {models: ["scripted:script.yaml"]}
tests:
  - {name: snapshot, call: get_note, with: {id: 1}, expect: {snapshot: true}}
  - {name: wrong, call: get_note, with: {id: 1}, expect: {data: {title: Chores}}}
  - {name: judged, ask: Read me note 1., expect: {calls: [get_note], rubric: Sums the note up.}}
