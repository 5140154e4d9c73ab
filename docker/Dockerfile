# From the checkout's root: docker build -f docker/Dockerfile -t labelproof .
FROM python:3.13-slim AS build
# shared,vision adds the models for images.
ARG EXTRAS=shared
# Torch's default build brings gigabytes of libraries for graphics cards.
ARG UV_TORCH_BACKEND=cpu
WORKDIR /src
COPY . .
# Label Studio's SDK brings OpenCV and a code generator, for parts that we never call, and uv only installs the demo.
# The scientific libraries' own tests take over 100 MB.
RUN pip install --no-cache-dir -c constraints.txt uv \
 && python -m venv --without-pip /opt/labelproof \
 && uv pip install --no-cache --compile-bytecode --python /opt/labelproof -c constraints.txt ".[${EXTRAS}]" \
 && uv pip uninstall --python /opt/labelproof opencv-python-headless datamodel-code-generator black isort uv \
 && cd /opt/labelproof/lib/python*/site-packages \
 && find matplotlib mpl_toolkits numpy pandas scipy sklearn -type d -name tests -prune -exec rm -r {} +

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --home-dir /cache labelproof \
 && install -d -m 700 -o labelproof -g labelproof /data /cache
COPY --from=build /opt/labelproof /opt/labelproof
ENV PATH=/opt/labelproof/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    LABELPROOF_DATA_DIR=/data \
    LABELPROOF_HOST=0.0.0.0 \
    LABELPROOF_PORT=9090
# labelproof.toml, and the files that it names, are read from here.
WORKDIR /settings
USER 10001
VOLUME ["/data", "/cache"]
EXPOSE 9090
# The first start downloads the encoder. Unlike urllib, http.client ignores the proxy that Docker may set.
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m CMD ["python", "-c", \
    "import http.client, os, sys; web = http.client.HTTPConnection('127.0.0.1', os.environ['LABELPROOF_PORT']); web.request('GET', '/health'); sys.exit(web.getresponse().status != 200)"]
ENTRYPOINT ["labelproof"]
CMD ["serve"]
