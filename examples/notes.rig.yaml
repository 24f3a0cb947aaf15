server: python notes_server.py

tests:
  - name: finds a note by a word in its body
    call: search_notes
    with: {query: coffee}
    expect:
      paths:
        $.notes[*].title: [Shopping]

  - name: an unknown id is an error
    call: get_note
    with: {id: 99}
    expect:
      error: {kind: tool, contains: no note 99}

  - name: a new note can be read back
    steps:
      - call: create_note
        with: {title: Ideas}
        save: {id: $.id}
      - call: get_note
        with: {id: "${id}"}
        expect: {data: {title: Ideas, body: ""}}
      - read: notes://titles
        expect: {text: {contains: Ideas}}

  - name: summarises ${topic}
    cases: [{topic: food}, {topic: 音楽}]
    prompt: summarise
    with: {topic: "${topic}"}
    expect:
      messages: {roles: [user], user: {contains: "${topic}"}}
