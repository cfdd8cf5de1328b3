package api

import (
	"cmp"
	"iter"

	"pillard/daemon/filter"
	"pillard/daemon/model"
	"pillard/daemon/store"
)

// filters index the tables that can grow large.
type filters struct {
	records *filter.Index[model.Record]
	sets    *filter.Index[model.Set]
	minions *filter.Index[model.Minion]
	events  map[string]*filter.Events
}

func newFilters() filters {
	f := filters{filter.NewIndex(store.Records()), filter.NewIndex(store.Sets()), filter.NewIndex(store.Minions()), map[string]*filter.Events{}}
	for _, kind := range eventKinds() {
		f.events[kind] = &filter.Events{}
	}
	return f
}

func envTag(env string) filter.Tag { return filter.Tag{Kind: "env", Name: env} }

func categoryTag(category string) filter.Tag { return filter.Tag{Kind: "category", Name: category} }

// ownTags has a tag for each project that the caller may read.
func (c *call) ownTags() (tags []filter.Tag) {
	for _, project := range c.projectsWith(model.Read) {
		tags = append(tags, filter.Project(project))
	}
	return tags
}

// query passes what the caller may see, if its name holds search.
func (c *call) query(search string) filter.Query {
	if c.Admin {
		return filter.Query{Search: search}
	}
	return filter.Query{Search: search, Tags: [][]filter.Tag{c.ownTags()}}
}

func (c *call) tagOwners(target model.Target, add func(filter.Tag)) {
	for _, project := range c.owners(target) {
		add(filter.Project(project))
	}
}

// searchRecords, like the other searches, leaves it to its caller to check what q's tags stand for.
func (c *call) searchRecords(q filter.Query, from []string, prefix ...string) iter.Seq[store.Row[model.Record]] {
	tagging := filter.Tagging{Serials: ownerSerials(c.view), Of: func(key []string, add func(filter.Tag)) {
		at := model.AddressOf(key)
		c.tagOwners(at.Target, add)
		add(envTag(at.Env))
		add(categoryTag(shownAddress(at).Category))
	}}
	return c.filters.records.Scan(c.view, tagging, q, from, prefix...)
}

func (c *call) searchSets(q filter.Query, from string) iter.Seq[store.Row[model.Set]] {
	tagging := filter.Tagging{Serials: ownerSerials(c.view), Of: func(key []string, add func(filter.Tag)) { c.tagOwners(model.InSet(key[0]), add) }}
	return c.filters.sets.Scan(c.view, tagging, q, []string{from})
}

func (c *call) searchMinions(text, from string) iter.Seq[store.Row[model.Minion]] {
	return c.filters.minions.Scan(c.view, filter.Tagging{}, filter.Query{Search: text}, []string{from})
}

func pageSize(limit int) int { return min(cmp.Or(max(limit, 0), pageRecords), pageRecords) }
