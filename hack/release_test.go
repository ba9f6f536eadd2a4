package hack

import "testing"

func TestDistRefusesBadSettingsBeforeItBuilds(t *testing.T) {
	c := newCheckout(t)
	c.script("hack/need.sh", "echo accepted >&2; exit 1")
	for settings, cause := range map[string]string{
		"REPOSITORY=127.0.0.1:5000/team/secret-courier": "accepted",
		"PLATFORMS=linux/amd64,darwin/arm64":            "accepted",
		"VERSION=v1+build":                              "cannot tag",
		"REPOSITORY=registry.example/courier:v1":        "not a repository",
		"REPOSITORY=https://registry.example/courier":   "not a repository",
		"REPOSITORY=ghcr.io/Team/courier":               "not a repository",
		"PLATFORMS=arm64":                               "cannot take arm64",
		"PLATFORMS=linux/arm64,linux/arm64":             "cannot take linux/arm64",
	} {
		c.expectFailure("VERSION=v1 "+settings+" hack/dist.sh", cause)
	}
	c.expectFailure("VERSION=v1 hack/dist.sh hack", "exists already")
}

// checkoutWithRelease has a release whose image has the digest sha256:aa, and whose install.yaml names the given one.
func checkoutWithRelease(t *testing.T, image string) *checkout {
	t.Helper()
	c := newCheckout(t)
	c.script("hack/need.sh", `echo "$PWD/tools"`)
	c.script("tools/crane", `echo "$1 $3" >pushed`)
	c.write("dist/install.yaml", "        image: "+image+"\n        imagePullPolicy: IfNotPresent\n")
	c.write("index.json", `{"manifests": [{"digest": "sha256:aa"}]}`)
	c.expectOutput("tar -cf dist/secret-courier_v1_image.tar index.json", "")
	return c
}

func TestPushSendsTheImageWhereTheReleaseNamesIt(t *testing.T) {
	const image = "registry.example:5000/courier:v1@sha256:aa"
	c := checkoutWithRelease(t, image)
	c.expectOutput(oldMake+"--no-print-directory push", image)
	c.expectOutput("cat pushed", "push registry.example:5000/courier:v1")

	c.script("tools/crane", "exit 1")
	c.expectFailure(oldMake+"push", "docker login registry.example:5000")
}

func TestPushRefusesWhatWouldNotBeInstalled(t *testing.T) {
	newCheckout(t).expectFailure(oldMake+"push", "Found no release")
	for _, test := range []struct{ image, settings, cause string }{
		{"secret-courier:v1@sha256:aa", "", "has no registry"},
		{"team/courier:v1@sha256:aa", "", "has no registry"},
		{"registry.example/courier:v1", "", "has no image"},
		{"registry.example/courier:v1@sha256:bb", "", "not the image that install.yaml names"},
		{"registry.example/courier:v1@sha256:aa", "REPOSITORY=other.example/courier", "can be pushed only there"},
		{"registry.example/courier:v1@sha256:aa", "VERSION=v2", "can be pushed only there"},
	} {
		c := checkoutWithRelease(t, test.image)
		c.expectFailure(oldMake+"push "+test.settings, test.cause)
		c.expectOutput("find . -name pushed", "")
	}
}
