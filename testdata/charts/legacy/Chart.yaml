name: legacy
version: 1.0
appVersion: 1.10
description: "two\nlines"
keywords: [one, 2, true]
maintainers: [{name: Team, url: "https://example.com"}]
annotations: {number: 1.23456789012, flag: yes, empty: null}
unknownField: ignored
