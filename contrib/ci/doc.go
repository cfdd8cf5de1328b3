// Package ci holds CI jobs and a git hook that check a pillar repository, and tests their scripts.
package ci
