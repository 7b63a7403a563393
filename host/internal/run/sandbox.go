package run

// Sandbox is what the user has said of a run's sandbox. Their settings add to it.
type Sandbox struct {
	// On is nil to leave it to the session before, and to the settings.
	On    *bool    `json:"on,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
	// Read and Write are absolute paths.
	Read      []string `json:"read,omitempty"`
	Write     []string `json:"write,omitempty"`
	Variables []string `json:"variables,omitempty"`
}

// Applies tells whether an attempt is confined. Only the user's own word lets out what goes on from a confined one.
func (s Sandbox) Applies(parentWasConfined, configured bool) bool {
	if s.On != nil {
		return *s.On
	}
	return parentWasConfined || configured
}
