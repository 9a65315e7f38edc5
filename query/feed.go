// Package query answers what wallets ask, as Go values.
package query

import "electrod/sync/view"

// Change is how a view differs from the one before.
type Change = view.Change
