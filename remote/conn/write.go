package conn

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

// acceptMetadata lets a server or proxy that cannot leave the data out answer in full.
const acceptMetadata = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

var answerDecoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{})
	utilruntime.Must(metav1.AddMetaToScheme(scheme))
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
}()

var spareAnswers = sync.Pool{New: func() any { return &bytes.Buffer{} }}

// WriteSecret creates (POST) or updates (PUT) a Secret under Do, without copying its values, which must never change.
// The answer is a Secret or, if that was asked for and the server can, a PartialObjectMetadata.
func (c *Client) WriteSecret(ctx context.Context, method string, secret *corev1.Secret, metadataOnly bool) (answer runtime.Object, _ error) {
	if faults := slices.Concat(rest.IsValidPathSegmentName(secret.Namespace), rest.IsValidPathSegmentName(secret.Name)); len(faults) > 0 {
		return nil, fmt.Errorf("invalid namespace %q or name %q: %v", secret.Namespace, secret.Name, faults)
	}
	body, err := marshalSharingData(*secret)
	if err != nil {
		return nil, err
	}
	// Given the parts of the path, client-go would join them several times.
	path := "/api/v1/namespaces/" + secret.Namespace + "/secrets"
	if method == http.MethodPut {
		path += "/" + secret.Name
	}
	request := c.Core.RESTClient().Verb(method).AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeProtobuf)
	request.SetHeader("User-Agent", c.config.UserAgent) // A transport would clone the request to add it.
	if metadataOnly {
		request.SetHeader("Accept", acceptMetadata)
	}
	err = Do(context.WithValue(ctx, bodyKey{}, body), func(ctx context.Context) error {
		stream, err := request.Stream(ctx)
		if err != nil {
			return err
		}
		answer, err = readAnswer(stream)
		_ = stream.Close() // The answer is whole, or has failed already.
		return err
	})
	return answer, err
}

func readAnswer(stream io.Reader) (runtime.Object, error) {
	buffer, _ := spareAnswers.Get().(*bytes.Buffer)
	defer spareAnswers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(stream); err != nil {
		return nil, err
	}
	answer, _, err := answerDecoder.Decode(buffer.Bytes(), nil, &corev1.Secret{})
	return answer, err
}

// bodyKey carries a body in parts past client-go, which can repeat a request only if its body is in one piece.
type bodyKey struct{}

func withBody(request *http.Request, parts net.Buffers) *http.Request {
	// A transport below may make requests of its own, such as for a token.
	request = request.WithContext(context.WithValue(request.Context(), bodyKey{}, nil))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(slices.Clone(parts))), nil }
	request.Body, _ = request.GetBody()
	for _, part := range parts {
		request.ContentLength += int64(len(part))
	}
	return request
}
