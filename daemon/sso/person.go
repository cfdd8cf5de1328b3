package sso

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/config"
)

// NamePrefix keeps a provider from giving anyone the name of a Unix user.
const NamePrefix = "openid:"

// A Person is someone whom the provider has vouched for, with the roles that the config gives them.
type Person struct {
	// Name begins with NamePrefix.
	Name  string
	Admin bool
	Teams []string
	// Groups are the provider's own names.
	Groups []string
	// Problem, if set, says why the person may lack a role that was meant for them.
	Problem string
}

type claims map[string]any

// find takes a dotted name, such as Keycloak's realm_access.roles, for a path, unless a claim has that very name.
func (c claims) find(name string) any {
	if v, ok := c[name]; ok {
		return v
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[outer].(map[string]any); ok {
		return claims(inner).find(rest)
	}
	return nil
}

// identify takes the name from the first source that has one, and the groups from all.
func identify(c config.OIDC, subject string, sources ...claims) Person {
	name, trusted := nameOf(c, subject, sources)
	p := Person{Name: NamePrefix + name}
	p.Groups, p.Problem = groupsOf(cmp.Or(c.GroupsClaim, "groups"), sources)
	for _, group := range p.Groups {
		p.Admin = p.Admin || slices.Contains(c.AdminGroups, group)
		p.Teams = append(p.Teams, c.Teams[group]...)
	}
	// Letter case means nothing in an address, and may tell two subjects apart.
	named := func(other string) bool {
		return other == name || strings.Contains(name, "@") && lowerASCII(other) == lowerASCII(name)
	}
	admin, teams := slices.ContainsFunc(c.Admins, named), []string(nil)
	for other, theirs := range c.People {
		if named(other) {
			teams = append(teams, theirs...)
		}
	}
	if trusted {
		p.Admin, p.Teams = p.Admin || admin, append(p.Teams, teams...)
	} else if admin || len(teams) > 0 {
		p.Problem = "the config names " + name + ", but the provider does not say that this address is verified: set name_claim to a claim that people can't edit"
	}
	return p
}

// lowerASCII leaves other letters alone, since Unicode folds look-alikes such as the Kelvin sign into ASCII.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// nameOf also reports whether roles may be given by that name. At some providers, people choose their own address.
func nameOf(c config.OIDC, subject string, sources []claims) (name string, trusted bool) {
	claim := cmp.Or(c.NameClaim, "email")
	for _, source := range sources {
		name, _ := source.find(claim).(string)
		// Some providers write the flag as a string.
		verified := fmt.Sprint(source["email_verified"])
		if name != "" && (claim != "email" || verified != "false") {
			return name, c.NameClaim != "" || verified == "true"
		}
	}
	return subject, true
}

// groupsOf also says why there are no groups, if no source has the claim.
func groupsOf(claim string, sources []claims) (groups []string, problem string) {
	sent, tooMany := false, false
	for _, source := range sources {
		switch found := source.find(claim).(type) {
		case string:
			sent, groups = true, append(groups, found)
		case []any:
			sent = true
			for _, item := range found {
				if group, ok := item.(string); ok {
					groups = append(groups, group)
				}
			}
		}
		// This is Entra ID's "group overage": it points at Microsoft Graph in place of the list.
		tooMany = tooMany || source.find("_claim_names."+claim) != nil || source["hasgroups"] == true
	}
	switch {
	case sent:
		return slices.Compact(slices.Sorted(slices.Values(groups))), ""
	case tooMany:
		return nil, "the provider left out the groups, as Entra ID does for someone in more than 200: have it send only the groups assigned to the application"
	}
	return nil, fmt.Sprintf("the provider sent no %q claim, in the ID token or from userinfo: check groups_claim and scopes under web.oidc", claim)
}
