package filter

// Projects returns the tag of each project.
func Projects(names []string) (tags []Tag) {
	for _, name := range names {
		tags = append(tags, Project(name))
	}
	return tags
}
