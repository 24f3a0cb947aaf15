version: 1
server: {command: [python, server.py], env: {MODE: test}, cwd: .}
tools: {mode: read-only, allow: [create_note]}
services:
  - command: python api.py
    ready: {log: Serving}
client:
  roots: [.]
  sampling: A short summary.
  elicitation: {action: accept, content: {confirm: true}}
models:
  local: {provider: openai, api: chat, model: granite, base_url: "http://127.0.0.1:8080/v1", price: {input: 1, output: 2}}
matrix: {agents: [builtin], models: [local], runs: 3}
judge: {model: local, threshold: 0.7}
tests:
  - name: adds
    call: add
    with: {a: 1, b: 2}
    tags: [quick]
    expect:
      text: {matches: "^3"}
      data: {sum: 3}
      schema: {type: object}
  - name: rejects a word
    call: add
    with: {a: one}
    expect: {error: {kind: tool, contains: number}}
  - name: finds ${word}
    cases: [{word: coffee}, {word: MILK}]
    call: search
    with: {query: "${word}"}
    expect:
      paths:
        $.notes: {length: {gte: 1}}
        $.notes[*].id: {each: {type: integer}}
      snapshot: {mask: ["$.notes[*].id"]}
  - name: reads back
    steps:
      - {call: create_note, with: {title: Hi}, save: {id: $.id}}
      - {read: "note://${id}", expect: {text: {contains: Hi}}}
      - {prompt: greet, with: {name: Ada}}
      - {request: ping}
  - name: time in Tokyo
    ask: What time is it in Tokyo?
    stubs: {get_time: noon}
    expect:
      calls: [{tool: get_time, with: {timezone: Asia/Tokyo}}]
      never: [create_note]
      mentions: [Tokyo]
      rubric: Gives the time.
      criteria: {accuracy: null, tone: {rubric: Polite., threshold: 0.8}}
