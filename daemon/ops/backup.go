package ops

// The operations that look after the store.
const (
	// Backup sends the file's bytes as notes, ahead of its result.
	Backup Op[None, BackupSummary] = "backup"
	Check  Op[None, CheckReport]   = "check"
	// RemoveDamaged deletes what Check names as damaged.
	RemoveDamaged Op[Write, Change] = "check.remove"
)

// BackupMagic begins every backup. The format's number and a line break follow.
const BackupMagic = "pillard backup, format "

// A BackupSummary describes a backup that was sent whole.
type BackupSummary struct {
	Records int `json:"records"`
	Bytes   int `json:"bytes"`
	// Key is the key that it needs, and Recovery says that the recovery key opens it too.
	Key      string `json:"key"`
	Recovery bool   `json:"recovery_key"`
	// Damaged names the rows that don't open. They are in the backup as they are.
	Damaged []string `json:"damaged"`
}

// A CheckReport says what is wrong with the store.
type CheckReport struct {
	// Rows counts all that was opened: the records, and their history, the audit trail and so on.
	Rows    int      `json:"rows"`
	Records int      `json:"records"`
	Damaged []string `json:"damaged"`
	// File says how the file differs from the daemon's memory.
	File []string `json:"file"`
	// Repaired lists the damage that the daemon repaired when it started.
	Repaired []string `json:"repaired,omitempty"`
}
