package gate

// A NoteWriter sends each Write to a peer as one note.
type NoteWriter struct {
	Peer Peer
	// Bytes counts what was written.
	Bytes int
}

func (n *NoteWriter) Write(data []byte) (int, error) {
	n.Bytes += len(data)
	return len(data), n.Peer.Note(data)
}
