package sdk

// Usage is the tokens that one model has used in a run. apx computes a cost from it and the user's prices, if the CLI reports none.
type Usage struct {
	// Model may be empty, for the run's own.
	Model string
	// InputTokens includes CachedTokens, and OutputTokens includes thinking.
	InputTokens  int64
	CachedTokens int64
	OutputTokens int64
}
