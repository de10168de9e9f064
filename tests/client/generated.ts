// Run by test_generated.py. That this compiles shows that the types narrow.
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

type Schemas = components["schemas"];

function summary(job: Schemas["Job"]): number | undefined {
  if (job.kind === "review") return job.result?.duplicates.length;
  // @ts-expect-error Only a review has them.
  if (job.kind === "search") return job.result.duplicates.length;
}

// @ts-expect-error There is no such code.
export const misspelt: Schemas["Problem"]["code"] = "no_worker";

export async function run(url: string, urlWithoutWorkers: string, image: string) {
  const client = createClient<paths>({ baseUrl: url });
  const params = { path: { id: "typescript" } };
  await client.PUT("/v1/galleries/{id}", { params });
  const body = { image, identity: "Ada", metadata: { desk: 4 } };
  const face = await client.POST("/v1/galleries/{id}/faces", { params, body });
  const { data: found } = await client.POST("/v1/galleries/{id}/identify", { params, body: { image } });
  let job = (await client.POST("/v1/galleries/{id}/review", { params })).data!;
  while (job.state === "queued" || job.state === "running") {
    await new Promise((resolve) => setTimeout(resolve, 50));
    job = (await client.GET("/v1/jobs/{id}", { params: { path: { id: job.id } } })).data!;
  }
  const { error, response } = await createClient<paths>({ baseUrl: urlWithoutWorkers }).GET("/readyz");
  const match = found && "results" in found ? found.results[0].match : undefined;
  return [face.data?.identity, match, summary(job), response.status, error?.code === "no_workers"];
}
