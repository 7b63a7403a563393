package session

import "encoding/json"

// Phase is how far an attempt has got.
type Phase string

// The phases, in their order. An attempt passes over those that it has no need of.
const (
	// Queued waits for the turn before it, and has no plan yet.
	Queued Phase = "queued"
	// Waiting waits for a quota, a slot or a pool's worker.
	Waiting   Phase = "waiting"
	SettingUp Phase = "setting_up"
	// Working lasts from just before the CLI starts until its output has been read.
	Working  Phase = "working"
	Checking Phase = "checking"
)

// IsBeforeCLI tells that the CLI has not been started, so that there is no output to read.
func (p Phase) IsBeforeCLI() bool { return p == Queued || p == Waiting || p == SettingUp }

// phaseOfFlags reads a journal's entry that was stored without a phase.
func phaseOfFlags(entry []byte) Phase {
	var stored struct {
		Queued, Unstarted bool
		Setup, Check      *Command
	}
	_ = json.Unmarshal(entry, &stored) // The caller has decoded it once.
	switch {
	case stored.Queued:
		return Queued
	case stored.Unstarted && stored.Setup != nil:
		return SettingUp
	case stored.Unstarted:
		return Waiting
	case stored.Check != nil:
		return Checking
	}
	return Working
}
