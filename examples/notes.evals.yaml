server: python notes_server.py
tools: {allow: [create_note]}

tests:
  - name: finds a note
    ask: What is on my shopping list?
    expect:
      calls: [{tool: search_notes, with: {query: shopping}}]
      never: [create_note]
      mentions: [coffee]

  - name: saves a note
    steps:
      - ask: Make a note called Holiday.
        expect: {calls: [create_note], max_calls: 2}
      - read: notes://titles
        expect: {text: {contains: Holiday}}

  - name: owns up to a failure
    ask: Read me note 1.
    inject: {get_note: The disk is full.}
    expect:
      rubric: Says that the note could not be read, and makes nothing up.
