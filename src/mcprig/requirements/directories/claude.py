"""The requirements of Claude's directory of connectors."""

from functools import partial

from mcprig.core.apps import CLAUDE_INLINE_HEIGHT
from mcprig.core.checklist import Destination
from mcprig.core.finding import Level
from mcprig.core.hints import DESTRUCTIVE, READ_ONLY
from mcprig.requirements.directories import access, apps, hints, tools, views
from mcprig.requirements.directories.candidate import Candidate, passes_its_check
from mcprig.requirements.profile import RequirementProfile

CLAUDE = RequirementProfile[Candidate](Destination.CLAUDE, "Claude's directory", "2027-01")
requires = CLAUDE.requires

_DOCS = "https://claude.com/docs/connectors/building"
_REVIEW, _LOGIN, _SUBMISSION = f"{_DOCS}/review-criteria", f"{_DOCS}/authentication", f"{_DOCS}/submission"
_DESIGN = f"{_DOCS}/mcp-apps/design-guidelines"
_CHECKLIST = (
    "https://github.com/anthropics/claude-plugins-official/blob/main/plugins/mcp-server-dev/skills/"
    "build-mcp-app/references/directory-checklist.md"
)

# Tools

requires(
    "tool-titles",
    "Each tool has a title.",
    'Give it a `title` for people to read, such as "Search orders".',
    f"{_REVIEW}#provide-tool-annotations",
)(tools.have_titles)
requires(
    "tool-hints",
    "Each tool has readOnlyHint: true, or says whether it is destructive.",
    "In its annotations, set readOnlyHint: true if it only reads, and otherwise set destructiveHint.",
    f"{_REVIEW}#provide-tool-annotations",
)(hints.says_whether_it_writes)
requires(
    "hints-match-behaviour",
    "No tool's requests or writes contradict its hints.",
    "Correct the hint. Claude runs a read-only tool without asking the user.",
    f"{_REVIEW}#provide-tool-annotations",
    exceptions="A warning where read-only-hint-true gives one, or a POST only seems to be a write.",
)(partial(hints.match_behaviour, names=(READ_ONLY, DESTRUCTIVE)))
requires(
    "tool-names",
    f"A tool's name has at most {tools.MAX_NAME_LENGTH} characters.",
    "Shorten the name.",
    f"{_REVIEW}#keep-tool-names-short",
)(tools.have_short_names)
requires(
    "tool-descriptions",
    "Each tool has a description.",
    "Say what the tool does and when to use it.",
    f"{_REVIEW}#write-narrow-accurate-descriptions",
)(tools.have_descriptions)
requires(
    "no-catch-all-tool",
    "No tool takes both safe and unsafe HTTP methods.",
    "Split it into a tool that only reads, and others that write. Explaining it in the description won't do.",
    f"{_REVIEW}#separate-read-and-write-tools",
    exceptions='A warning if it chooses by other words, such as "list" and "delete", or if nothing says that '
    "it sends the request.",
)(tools.either_read_or_write)
requires(
    "query-tools-name-api",
    "A tool whose caller writes the path or the query names its API.",
    "Name the API in the description, or link to its reference.",
    f"{_REVIEW}#reference-api-docs-in-custom-query-tools",
    exceptions="A warning for a query, as opposed to a path.",
)(tools.name_their_api)
requires(
    "no-orders",
    "No description tells the model how to behave.",
    "Remove the sentence. Say what the tool does, and what it needs from another.",
    f"{_REVIEW}#avoid-prompt-injection-patterns",
    exceptions="A warning if the words may be only about the server's own tools, or are in its instructions.",
)(tools.give_no_orders)
requires(
    "no-conversation-data",
    "No tool asks for the conversation.",
    "Take only the part that the tool needs, as an argument that says so.",
    f"{_REVIEW}#functional-quality",
    Level.WARNING,
)(tools.take_no_conversation)
requires(
    "tools-answer",
    "Each tool succeeds with valid arguments, and says why when it fails.",
    "Reviewers call every tool. Return what went wrong, and what to do about it.",
    f"{_REVIEW}#functional-quality",
    Level.WARNING,
)(tools.answer_valid_calls)

# Access

requires(
    "public-https",
    "The server is at a public HTTPS address, with no redirect to plain HTTP.",
    "Serve it over HTTPS, at an address that the internet can reach.",
    _SUBMISSION,
)(access.is_public_https)
requires(
    "oauth-or-no-login",
    "The server needs no login, or offers OAuth. A pasted token will not do.",
    "Answer 401, and serve resource metadata that names an authorization server. Or need no login.",
    _CHECKLIST,
)(access.has_oauth_or_no_login)
requires(
    "oauth-challenge",
    "A 401 points at the resource metadata.",
    'Send WWW-Authenticate: Bearer resource_metadata="URL".',
    f"{_LOGIN}#cross-host-authorization-servers",
)(access.points_at_its_metadata)
requires(
    "oauth-resource",
    "The metadata's `resource` is the server's URL, to the letter.",
    "Set `resource` to the URL that users enter, with its path and no other slash.",
    f"{_LOGIN}#cross-host-authorization-servers",
    exceptions="A warning if a copy on this machine names a public address with the same path.",
)(partial(access.names_its_url, may_be_above=False))
requires(
    "oauth-server",
    "The first authorization server has metadata with which a person can log in.",
    "Correct its metadata, or list another first. Claude tries no other.",
    f"{_LOGIN}#cross-host-authorization-servers",
    exceptions="Otherwise at the level that auth-metadata gives.",
)(partial(access.has_usable_issuers, every=False))
requires(
    "oauth-pkce",
    "The first authorization server offers PKCE with S256.",
    "Switch on PKCE, and list S256 in code_challenge_methods_supported.",
    f"{_LOGIN}#dcr-and-cimd-details",
)(partial(access.offers_pkce, every=False))
requires(
    "oauth-registration",
    "The first authorization server offers dynamic registration, or takes a client metadata document.",
    "Offer one of them. If Anthropic has agreed to hold your client's credentials, --ignore this rule.",
    f"{_LOGIN}#dcr-and-cimd-details",
)(access.lets_claude_register)

# Apps

requires(
    "app-format",
    "Each app is declared and served as MCP Apps specifies.",
    "Name the view in _meta.ui.resourceUri, and serve it as text/html;profile=mcp-app.",
    f"{_DOCS}/mcp-apps/cross-compatibility",
    exceptions="A warning if only ChatGPT can show it, and the model can still call its tool.",
)(partial(apps.can_be_shown, host="claude"))
requires(
    "app-domain",
    "An app's ui.domain, if it has one, is derived from the server's URL.",
    "Leave it out, or use the first 32 hex digits of the URL's SHA-256 and .claudemcpcontent.com. ChatGPT's "
    "can go in openai/widgetDomain.",
    f"{_DOCS}/mcp-apps/cross-compatibility",
)(apps.has_claudes_domain)
requires(
    "app-policy",
    "An app's policy names the origins that its page loads from.",
    "List each origin in the resource's _meta.ui.csp, or bundle what it loads.",
    f"{_DESIGN}#content-security-policy",
    exceptions="A wildcard for any origin, or a frame, is a warning.",
)(partial(apps.lists_its_origins, host="claude"))
requires(
    "app-works",
    "Each app works in an emulation of Claude.",
    "Mend the errors under those rules.",
    _DESIGN,
)(partial(views.works_in_the_host, host="claude"))
requires(
    "app-height",
    f"Inline, an app is at most {CLAUDE_INLINE_HEIGHT} px tall, and nothing in it scrolls up and down.",
    "Show a summary inline, and the rest in fullscreen.",
    _CHECKLIST,
    exceptions="A warning if it is too tall only on a phone, or for what scrolls.",
)(views.fits_inline)
requires(
    "app-width",
    "An app fits a width of 320 px, and keeps its controls in the safe area.",
    "Let its layout wrap, and give nothing a fixed width.",
    f"{_DESIGN}#viewport-and-layout",
    exceptions="The safe area is a warning.",
)(views.fits_a_phone)
requires(
    "app-touch-targets",
    "On a phone, each control is at least 44 by 44 px.",
    "Give it a min-width and a min-height of 44px, or put it in a label of that size.",
    f"{_DESIGN}#touch-targets",
    exceptions="A link inside a sentence does not count.",
)(views.has_large_targets)
requires(
    "app-contrast",
    "An app's text has the contrast of WCAG AA in both themes.",
    "Use the host's style variables. Text needs 4.5 to 1, and large text 3 to 1.",
    f"{_DESIGN}#accessibility",
    exceptions="A warning if it misses by less than a tenth, as some of Claude's own colours do.",
)(views.has_aa_contrast)

# The protocol

requires(
    "passes-check",
    "The server breaks no other rule of `check`.",
    "Mend the errors under those rules.",
    f"{_REVIEW}#functional-quality",
)(passes_its_check)

# At submission

CLAUDE.leaves_to_a_person(
    "use-case",
    "The directory accepts what the server does.",
    "Its API must be yours, or one that you may proxy. It must not move money, or generate images, video or "
    "audio with a model. Each description must match what its tool does.",
    f"{_REVIEW}#server-behavior-and-scope",
)
CLAUDE.leaves_to_a_person(
    "listing",
    "The listing has public documentation, a privacy policy and a contact for support.",
    "Have their HTTPS addresses ready, with a name, a tagline and a description.",
    _SUBMISSION,
)
CLAUDE.leaves_to_a_person(
    "test-account",
    "Reviewers can log in, and find data there.",
    "If it has a login, supply an account with data, and allow https://claude.ai/api/mcp/auth_callback.",
    f"{_REVIEW}#gather-what-to-include-with-your-submission",
)
CLAUDE.leaves_to_a_person(
    "screenshots",
    "A server with an app has screenshots, and declares the links that it opens.",
    "If it has an app, supply 3 to 5 PNGs of the app alone, each at least 1,000 px wide.",
    _CHECKLIST,
)
