"""The requirements of ChatGPT's directory."""

from functools import partial

from mcprig.core.checklist import Destination
from mcprig.core.finding import Level
from mcprig.core.hints import HINTS
from mcprig.requirements.directories import access, apps, hints, tools, views
from mcprig.requirements.directories.candidate import Candidate, passes_its_check
from mcprig.requirements.profile import RequirementProfile

CHATGPT = RequirementProfile[Candidate](Destination.CHATGPT, "ChatGPT's directory", "2027-01")
requires = CHATGPT.requires

_DOCS = "https://developers.openai.com/plugins"
_GUIDELINES, _LOGIN, _REFERENCE = f"{_DOCS}/app-guidelines", f"{_DOCS}/build/auth", f"{_DOCS}/reference"
_SUBMISSION, _UI = f"{_DOCS}/deploy/submission", f"{_DOCS}/build/chatgpt-ui"

# Tools

requires(
    "tool-hints",
    "Each tool sets readOnlyHint, destructiveHint and openWorldHint to true or false.",
    "Set all three in its annotations, even where the protocol has a default. --deep suggests values.",
    _GUIDELINES,
)(hints.declares_all_three)
requires(
    "hints-match-behaviour",
    "No tool's requests or writes contradict its hints.",
    "Correct the hint. A rejection for this does not name the tool.",
    _GUIDELINES,
    exceptions="A warning where read-only-hint-true gives one, or a POST only seems to be a write.",
)(partial(hints.match_behaviour, names=HINTS))
requires(
    "tool-names",
    f"A tool's name has at most {tools.MAX_NAME_LENGTH} characters.",
    "Shorten the name.",
    f"{_DOCS}/plan/tools",
)(tools.have_short_names)
requires(
    "tool-descriptions",
    "Each tool has a description.",
    "Say what the tool does and when to use it.",
    _GUIDELINES,
)(tools.have_descriptions)
requires(
    "no-orders",
    "No description steers the model away from other apps, or past what the user asked for.",
    "Remove the sentence. Say what the tool does, and what it needs from another.",
    _GUIDELINES,
    exceptions="A warning if the words may be only about the server's own tools, or are in its instructions.",
)(tools.give_no_orders)
requires(
    "no-restricted-data",
    "No tool asks for the conversation, a credential, a payment card or a government's id.",
    "Remove the argument. Get credentials through OAuth, and take only what the task needs.",
    _GUIDELINES,
    Level.WARNING,
)(tools.take_nothing_restricted)
requires(
    "tools-answer",
    "Each tool succeeds with valid arguments, and says why when it fails.",
    "Return what went wrong, and what to do about it.",
    _GUIDELINES,
    Level.WARNING,
)(tools.answer_valid_calls)

# Access

requires(
    "public-https",
    "The server is at a public HTTPS address, with no redirect to plain HTTP.",
    "Serve it over HTTPS, at an address that the internet can reach.",
    f"{_DOCS}/deploy/connect-chatgpt",
)(access.is_public_https)
requires(
    "oauth-or-no-login",
    "The server needs no login, or offers OAuth. A pasted token will not do.",
    "Answer 401, and serve resource metadata that names an authorization server. Or need no login.",
    _LOGIN,
)(access.has_oauth_or_no_login)
requires(
    "oauth-challenge",
    "A 401 points at the resource metadata.",
    'Send WWW-Authenticate: Bearer resource_metadata="URL".',
    _LOGIN,
)(access.points_at_its_metadata)
requires(
    "oauth-resource",
    "The metadata's `resource` is the server's URL.",
    "Set `resource` to the URL that you submit, with its path and no other slash.",
    _LOGIN,
    exceptions="A warning for a path above the URL's, or if a copy on this machine names a public address.",
)(partial(access.names_its_url, may_be_above=True))
requires(
    "oauth-server",
    "Every authorization server has metadata with which a person can log in.",
    "Correct its metadata, or take it off the list.",
    _LOGIN,
    exceptions="Otherwise at the level that auth-metadata gives.",
)(partial(access.has_usable_issuers, every=True))
requires(
    "oauth-pkce",
    "Every authorization server offers PKCE with S256.",
    "Switch on PKCE, and list S256 in code_challenge_methods_supported.",
    _LOGIN,
)(partial(access.offers_pkce, every=True))
requires(
    "oauth-registration",
    "Every authorization server offers dynamic registration, or takes a client metadata document.",
    "Offer one of them. If you will enter a client of your own at submission, --ignore this rule.",
    _LOGIN,
)(partial(access.lets_a_host_register, every=True))
requires(
    "oauth-iss",
    "Every authorization server names itself in its responses (RFC 9207).",
    "Send `iss` with every authorization response, and declare that. Without it, you must allow a redirect "
    "address that differs for each connection.",
    _LOGIN,
    exceptions="A warning if there is only one.",
)(access.identifies_its_issuer)

# Apps

requires(
    "app-format",
    "Each app is declared and served in a form that ChatGPT reads.",
    "Name the view in _meta.ui.resourceUri, and serve it as text/html;profile=mcp-app.",
    _UI,
    exceptions="At the level that app-metadata and app-resource give.",
)(partial(apps.can_be_shown, host="chatgpt"))
requires(
    "app-domain",
    "Each app has a domain of its own.",
    "Set the resource's _meta.ui.domain to an https origin that no other submission uses. If that key holds "
    "Claude's, put this one in openai/widgetDomain.",
    _REFERENCE,
)(apps.has_its_own_domain)
requires(
    "app-policy",
    "An app's policy lists exactly the origins that it uses.",
    "In the resource's _meta.ui.csp, name each origin that the app uses, and no other.",
    _REFERENCE,
    exceptions="A warning for no policy, a frame, a wildcard within a domain, or an unused origin.",
)(partial(apps.lists_its_origins, host="chatgpt"))
requires(
    "app-useful-without-ui",
    "A tool with an app is useful where no UI is shown.",
    "Return the answer as text or structuredContent too. The model does not see the view.",
    f"{_DOCS}/concepts/ui-guidelines",
    exceptions="A warning if its text only points at the view.",
)(apps.are_useful_with_no_ui)
requires(
    "app-output-schema",
    "A tool describes the data that it gives its app.",
    "Declare an outputSchema.",
    _UI,
    Level.WARNING,
)(apps.describe_their_data)
requires(
    "app-works",
    "Each app works in an emulation of ChatGPT, within its policy.",
    "Mend the errors under those rules.",
    _UI,
)(partial(views.works_in_the_host, host="chatgpt"))

# The protocol

requires(
    "passes-check",
    "The server breaks no other rule of `check`.",
    "Mend the errors under those rules.",
    _GUIDELINES,
)(passes_its_check)

# At submission

CHATGPT.leaves_to_a_person(
    "domain-challenge",
    "The server's domain is shown to be yours.",
    "Serve the token that the form gives you at /.well-known/openai-apps-challenge.",
    _SUBMISSION,
)
CHATGPT.leaves_to_a_person(
    "justifications",
    "Each hint of each tool has a justification.",
    "Write a sentence for each. `--deep --submission FILE` drafts them from what the tools do.",
    _SUBMISSION,
)
CHATGPT.leaves_to_a_person(
    "test-cases",
    "There are five prompts that should use the server, and three that should not.",
    "`--submission FILE` drafts them from the `ask:` tests of your specs.",
    _SUBMISSION,
)
CHATGPT.leaves_to_a_person(
    "listing",
    "The listing has a privacy policy, a contact for support and a verified publisher.",
    "Have those ready, with screenshots if it has an app, and an account with data if it has a login.",
    _GUIDELINES,
)
CHATGPT.leaves_to_a_person(
    "use-case",
    "The directory accepts what the server does.",
    "It must show no advertising, sell nothing digital, and return no more than was asked for. Its names and "
    "descriptions must be plain and true.",
    _GUIDELINES,
)
