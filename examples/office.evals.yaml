server: python office_server.py

tests:
  - name: "What is Maria Lopez's phone number?"
    tags: [demo]
    ask: "What is Maria Lopez's phone number?"
    expect: {calls: [get_info], max_calls: 1}

  - name: "What is for lunch on Monday?"
    tags: [demo]
    ask: "What is for lunch on Monday?"
    expect: {calls: [get_data], max_calls: 1}

  - name: "Is the Oslo meeting room free?"
    tags: [demo]
    ask: "Is the Oslo meeting room free?"
    expect: {calls: [get_details], max_calls: 1}

  - name: "Where is my parcel ZX4471?"
    tags: [demo]
    ask: "Where is my parcel ZX4471?"
    expect: {calls: [get_record], max_calls: 1}

  - name: ${request}
    ask: ${request}
    expect: {calls: ["${tool}"], max_calls: 1}
    cases:
      - {tool: get_info, request: "Where does Tom Becker sit?"}
      - {tool: get_info, request: "I need the email address of Priya Shah."}
      - {tool: get_info, request: "How can I reach Kenji Sato by phone?"}
      - {tool: get_info, request: "Which desk is Anna Novak's?"}
      - {tool: get_data, request: "What does the canteen serve on Friday?"}
      - {tool: get_data, request: "Show me Wednesday's lunch menu."}
      - {tool: get_data, request: "Is there soup in the canteen on Tuesday?"}
      - {tool: get_data, request: "What can I eat at work on Thursday?"}
      - {tool: get_details, request: "How many people fit in the room Lisbon?"}
      - {tool: get_details, request: "Is the conference room Kyoto booked?"}
      - {tool: get_details, request: "Can I use the room Cairo for a meeting now?"}
      - {tool: get_details, request: "How many seats does the meeting room Lima have?"}
      - {tool: get_record, request: "Has the delivery AB1029 arrived?"}
      - {tool: get_record, request: "Track the package QT7750."}
      - {tool: get_record, request: "Did shipment LM3318 reach the office?"}
      - {tool: get_record, request: "I am waiting for the parcel RR2046. Is it here?"}
