apiVersion: mcp-workbench.dev/v0alpha1
server: {transport: stdio, command: python, args: [server.py], env: {MODE: test}}
client: {protocolVersion: "2025-11-25"}
fixtures:
  roots: [{uri: "file:///project", name: project}]
tests:
  - id: adds
    tags: [quick]
    act: {method: tools/call, tool: add, args: {a: 1, b: 2}}
    assert:
      - {kind: status, equals: success}
      - {kind: executionError, equals: false}
      - {kind: jsonpath, path: "$.content[0].text", matches: "^(?<n>\\d+)$"}
      - {kind: contains, path: content.0.text, value: "3"}
      - {kind: count, path: $.content, min: 1, max: 2}
      - {kind: contentType, equals: text}
      - {kind: schema, path: $.structuredContent, schema: {required: [sum]}}
      - {kind: snapshot, name: sum}
  - id: reads
    act: {method: resources/read, uri: "note://1"}
    assert: [{kind: notEmpty, path: $.contents}]
  - id: lists
    act: {method: tools/list}
