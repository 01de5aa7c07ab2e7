const page = JSON.parse(document.getElementById("page").textContent);

SwaggerUIBundle({
  dom_id: "#docs",
  spec: page.schema,
  deepLinking: true,
  tryItOutEnabled: true,
  validatorUrl: null,
  requestInterceptor(request) {
    Object.assign(request.headers, page.headers);
    return request;
  },
});
