server: node build/index.js
tests:
  - name: gets a note
    call: get_note
    with: { id: 1 }
    expect: { data: { title: Shopping } }
  - name: refuses a note that is not there
    call: get_note
    with: { id: 99 }
    expect: { error: { contains: no note 99 } }
