package register

import (
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// ConfinedTo returns the only namespaces in which the account that register made for a cluster has rights.
// It returns nil if the account has the whole cluster, or if the credentials were made in another way.
func ConfinedTo(cluster *remote.Cluster) []string {
	if made := model.RegisterRecordFor(cluster); made != nil {
		return made.Namespaces
	}
	return nil
}
