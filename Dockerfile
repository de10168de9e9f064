FROM python:3.11-slim AS build
RUN python -m venv /opt/warpcore
COPY requirements/run.txt /source/requirements/
RUN /opt/warpcore/bin/pip install --no-cache-dir -r /source/requirements/run.txt
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source \
    && /opt/warpcore/bin/pip install --no-cache-dir --no-deps /wheel/*.whl
# The models become part of the installation, so no volume hides them or keeps an old copy.
# A failed download fails the build, or the layer would be cached without them.
ARG HF_ENDPOINT=https://huggingface.co
ARG FETCH_MODELS=true
ARG WARPCORE_MODEL_DIR=/opt/warpcore/share/warpcore/models
RUN mkdir -p $WARPCORE_MODEL_DIR \
    && if [ "$FETCH_MODELS" != false ]; then /opt/warpcore/bin/warpcore models fetch --all; fi \
    && chmod -R a+rX /opt/warpcore/share

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home warpcore \
    && install -d -o warpcore -g warpcore -m 700 /data /kernels /secrets
COPY --from=build /opt/warpcore /opt/warpcore
COPY deploy/make_secrets.py /opt/warpcore/make_secrets.py
ENV PATH=/opt/warpcore/bin:$PATH
ENV WARPCORE_DATA_DIR=/data
# Kernels are compiled for the processor that runs them, so at first start and not here.
ENV NUMBA_CACHE_DIR=/kernels
USER 10001:10001
EXPOSE 8000
CMD ["warpcore", "serve", "--host", "0.0.0.0"]
