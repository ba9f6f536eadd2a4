package main

import (
	"reflect"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/cli"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

func writeStatus(p *page.Page) {
	secretStatus, clusterStatus := reflect.TypeFor[api.SecretDeliveryStatus](), reflect.TypeFor[api.ClusterDeliveryStatus]()
	secretDelivery := reflect.TypeFor[api.SecretDelivery]()
	f := newFields(p, map[reflect.Type]string{
		secretDelivery: "[SecretDelivery](#secretdelivery)", secretStatus: "[SecretDelivery's status](#secretdelivery)",
	})
	f.count(secretStatus)
	f.count(clusterStatus)
	for _, document := range cli.Documents {
		f.count(document.Type)
	}

	p.Heading(1, "Status and JSON fields")
	p.Text("The controller writes its status into two kinds of object on the hub, which you can read with kubectl. Both are optional: without their CRDs, " +
		"Secrets are still delivered, and the commands that need them say what is missing. In a path, `[]` marks a list and `KEY` a key of a map. A field marked ? is absent when it is empty, zero or false. " +
		"[Reasons](reasons.md) explains the values of `reason`, `fate` and `cause`.")

	p.Heading(2, "SecretDelivery")
	p.Text(page.Prose(f.doc(secretDelivery, "")))
	p.Text("Its `status` has these fields.")
	f.table(secretStatus)

	p.Heading(2, "ClusterDelivery")
	p.Text(page.Prose(f.doc(reflect.TypeFor[api.ClusterDelivery](), "")))
	p.Text("Its `status` has these fields.")
	f.table(clusterStatus)

	p.Heading(2, "JSON of the commands")
	p.Text("With `-o json` or `-o yaml`, a command prints one document, which never has a Secret's value. Later releases may add fields. " +
		"A document with `ok` is printed even when the exit code is 1, so look at `ok` first: after an early failure, all lists are empty.")
	root := cli.Commands()
	for _, document := range cli.Documents {
		for _, form := range document.Forms {
			p.Fail(checkForm(root, form))
		}
		p.Heading(3, page.Code(document.Forms...))
		if document.Type == secretDelivery {
			p.Text("This prints the source's [SecretDelivery](#secretdelivery).")
		} else {
			f.table(document.Type)
		}
	}

	p.Heading(2, "Shared types")
	f.sharedTables()
}
